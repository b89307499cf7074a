//! The journal's cards as resources. Reading one here does not mark it as read.

use rmcp::model::{ListResourcesResult, ReadResourceResult, Resource, ResourceContents};

use super::client::McpCaller;
use crate::error::{Error, Result};
use crate::journal::CardHeading;
use crate::limits;
use crate::mask::Mask;
use crate::serve::view::shared_journal;
use crate::workspace::Session;

const ADDRESS: &str = "tools://cards/";
const MARKDOWN: &str = "text/markdown";

/// One page of the cards, newest first. A cursor is the number of cards before its page.
pub fn list(
    session: &Session,
    client: &McpCaller,
    cursor: Option<&str>,
) -> Result<ListResourcesResult> {
    let start: usize = match cursor.map(str::parse) {
        None => 0,
        Some(Ok(start)) => start,
        Some(Err(_)) => return Err(Error::usage("that is not a cursor of this list")),
    };
    let all = if client.may_read_cards() {
        shared_journal(session)?.card_headings()?
    } else {
        Vec::new()
    };
    let writers = client.card_writers(&session.store)?;
    let mut cards = all
        .into_iter()
        .filter(|card| writers.include(&card.tool_name))
        .skip(start);
    let page: Vec<Resource> = cards
        .by_ref()
        .take(limits::LISTED as usize)
        .map(resource)
        .collect();

    let end = start + page.len();
    let mut listed = ListResourcesResult::with_all_items(page);
    if cards.next().is_some() {
        listed.next_cursor = Some(end.to_string());
    }
    Ok(listed)
}

/// A card that is kept from the client is refused just as one that does not exist.
pub fn read(session: &Session, client: &McpCaller, uri: &str) -> Result<ReadResourceResult> {
    let missing = || Error::not_found(format!("this server offers no resource at {uri}"));
    if !client.may_read_cards() {
        return Err(missing());
    }
    let id = uri.strip_prefix(ADDRESS).ok_or_else(missing)?;
    let card = shared_journal(session)?.shared_card(id)?;
    let writers = client.card_writers(&session.store)?;
    let card = card
        .filter(|card| writers.include(&card.tool_name))
        .ok_or_else(missing)?;
    let text = Mask::of(session)?.text(&card.content);
    Ok(ReadResourceResult::new(vec![
        ResourceContents::text(text, uri).with_mime_type(MARKDOWN),
    ]))
}

fn resource(heading: CardHeading) -> Resource {
    let CardHeading {
        card_id,
        tool_name,
        card_type,
        date,
    } = heading;
    let mut resource = Resource::new(format!("{ADDRESS}{card_id}"), format!("{date} {card_type}"));
    resource.description = Some(format!("A card that {tool_name} wrote about {date}."));
    resource.mime_type = Some(MARKDOWN.into());
    resource
}
