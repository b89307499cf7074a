//! Reads the query options that several lists share.

use crate::clock::Timestamp;
use crate::domain::Status;
use crate::error::{Error, Result};
use crate::workspace::Session;
use crate::{limits, when};

/// Reads statuses with commas between them.
pub fn statuses(list: Option<&str>) -> Result<Vec<Status>> {
    let Some(list) = list else {
        return Ok(Vec::new());
    };
    list.split(',')
        .map(|word| {
            word.trim()
                .parse()
                .map_err(|error: Error| error.within("status"))
        })
        .collect()
}

/// Reads the time that was given for `option`, such as `since`.
pub fn time(session: &Session, option: &str, text: Option<String>) -> Result<Option<Timestamp>> {
    let Some(text) = text else {
        return Ok(None);
    };
    let workspace = &session.workspace;
    when::parse(option, &text, workspace.zone, workspace.surroundings.clock).map(Some)
}

/// How many records a list may hold.
pub fn list_limit(asked: Option<u32>) -> Result<u32> {
    match asked.unwrap_or(limits::LISTED_BY_DEFAULT) {
        limit @ 1..=limits::LISTED => Ok(limit),
        _ => Err(Error::usage(format!(
            "limit: it must be from 1 to {}",
            limits::LISTED
        ))),
    }
}
