//! Reads ChatGPT's and Claude's conversations, and plain messages, into one shape.

use std::collections::HashMap;

use serde_json::Value;

use super::fields::{self, missing};
use crate::clock::{Timestamp, Zone};
use crate::domain::{Object, markdown};
use crate::error::{Error, Result};

/// A conversation, or as much of one as a record holds.
pub struct Conversation {
    pub session_id: String,
    pub title: Option<String>,
    pub messages: Vec<ImportedMessage>,
}

pub struct ImportedMessage {
    /// The export's own id for it.
    pub id: Option<String>,
    pub role: String,
    pub content: String,
    pub created_at: Timestamp,
}

/// Whether a record is a whole conversation of an export, and not one plain message.
pub fn is_of_export(record: &Object) -> bool {
    record.contains_key("mapping") || record.contains_key("chat_messages")
}

/// What to call a conversation that cannot be read.
pub fn name_of(record: &Object) -> String {
    let keys = ["title", "name", "conversation_id", "id", "uuid"];
    match keys.into_iter().find_map(|key| fields::text(record, key)) {
        Some(name) => crate::text::shorten(&name, 60),
        None => "a conversation with no name".into(),
    }
}

/// The error to give if the record is a list of links to archives, which is how Claude sends a
/// large export.
pub fn as_list_of_links(record: &Object) -> Option<Error> {
    let files = record.get("data_files")?.as_array()?;
    let texts = files
        .iter()
        .filter_map(Value::as_object)
        .flat_map(Object::values)
        .filter_map(Value::as_str);
    // A link is a key to the export, so it is not printed.
    let mut names: Vec<&str> = texts
        .filter(|text| text.ends_with(".zip") && !text.contains("://"))
        .collect();
    if names.iter().any(|name| name.starts_with("conversations")) {
        names.retain(|name| name.starts_with("conversations"));
    }
    let wanted = if names.is_empty() {
        "the zip files of conversations".into()
    } else {
        names.join(", ")
    };
    let hint = format!(
        "download {wanted} from the links in it (`export_url`), and give those to `tools chat import`"
    );
    Some(
        Error::invalid_input("it holds no chats, but Claude's list of links to your export")
            .hint(hint),
    )
}

pub fn read(record: &Object, zone: Zone) -> Result<Conversation> {
    let mut conversation = if record.contains_key("mapping") {
        from_chatgpt(record, zone)?
    } else if record.contains_key("chat_messages") {
        from_claude(record, zone)?
    } else {
        from_plain_message(record, zone).map_err(|error| {
            let formats = "the file must be a ChatGPT or Claude conversations.json, \
                           or JSON Lines of {session_id, role, content, created_at}";
            Error {
                hint: error.hint.clone().or(Some(formats.into())),
                ..error
            }
        })?
    };
    conversation
        .messages
        .retain(|message| !message.content.trim().is_empty());
    Ok(conversation)
}

fn from_plain_message(record: &Object, zone: Zone) -> Result<Conversation> {
    let required = |key| fields::text(record, key).ok_or_else(|| missing(key));
    let session_id = required("session_id")?;
    let message = ImportedMessage {
        id: None,
        role: role(&required("role")?),
        content: text_of_parts(record.get("content").ok_or_else(|| missing("content"))?),
        created_at: fields::time(record, "created_at", zone)?
            .ok_or_else(|| missing("created_at"))?,
    };
    Ok(Conversation {
        session_id,
        title: fields::text(record, "title"),
        messages: vec![message],
    })
}

fn first_time(record: &Object, keys: [&str; 2], zone: Zone) -> Option<Timestamp> {
    keys.into_iter()
        .find_map(|key| fields::time(record, key, zone).ok()?)
}

fn from_chatgpt(record: &Object, zone: Zone) -> Result<Conversation> {
    let session_id = fields::text(record, "conversation_id").or_else(|| fields::text(record, "id"));
    let mut time = first_time(record, ["create_time", "update_time"], zone);
    let mut messages = Vec::new();
    for (id, node) in shown_branch(record) {
        let Some(message) = node["message"].as_object() else {
            continue;
        };
        // Some messages have no time, or 0: they follow the one before.
        time = fields::time(message, "create_time", zone)
            .ok()
            .flatten()
            .or(time);
        if let Some((role, content)) = spoken_text(&node["message"]) {
            let created_at = time.ok_or_else(|| missing("create_time"))?;
            messages.push(ImportedMessage {
                id: Some(id.clone()),
                role: role.into(),
                content,
                created_at,
            });
        }
    }
    // Early exports gave a conversation no id, but its first message has one.
    let session_id = session_id
        .or_else(|| messages.first()?.id.clone())
        .ok_or_else(|| missing("id"))?;
    Ok(Conversation {
        session_id,
        title: fields::text(record, "title"),
        messages,
    })
}

/// The messages on the path to the one last shown. ChatGPT's `mapping` is a tree with a branch for
/// each edit and retry.
fn shown_branch(record: &Object) -> Vec<(&String, &Value)> {
    let Some(nodes) = record["mapping"].as_object() else {
        return Vec::new();
    };
    let named = |id: &Value| nodes.get_key_value(id.as_str()?);
    let time = |node: &Value| node["message"]["create_time"].as_f64().unwrap_or(0.0);
    let newest = || {
        nodes
            .iter()
            .max_by(|(_, a), (_, b)| time(a).total_cmp(&time(b)))
    };
    let leaf = record.get("current_node").and_then(named).or_else(newest);
    let mut branch: Vec<_> = std::iter::successors(leaf, |(_, node)| named(&node["parent"]))
        .take(nodes.len())
        .collect();
    branch.reverse();
    branch
}

/// The role and text of a message that the user saw. `None` for system prompts, reasoning and the
/// traffic with tools.
fn spoken_text(message: &Value) -> Option<(&str, String)> {
    let role = message["author"]["role"]
        .as_str()
        .filter(|role| matches!(*role, "user" | "assistant"))?;
    let is_shown = message["recipient"]
        .as_str()
        .is_none_or(|recipient| recipient == "all")
        && message["metadata"]["is_visually_hidden_from_conversation"] != true;
    if !is_shown {
        return None;
    }
    let text = text_of_parts(&message["content"]["parts"]);
    Some((role, without_citation_marks(&text)))
}

/// ChatGPT wraps what its page draws in private-use characters. Names and links are part of the sentence, and
/// references mean nothing outside the page.
fn without_citation_marks(text: &str) -> String {
    let mut pieces = text.split('\u{e200}');
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (marked, after) = piece.split_once('\u{e201}').unwrap_or(("", piece));
        match marked.split('\u{e202}').collect::<Vec<_>>()[..] {
            [kind, details] if kind.ends_with("entity") => {
                let details: Value = serde_json::from_str(details).unwrap_or_default();
                kept += details[1]
                    .as_str()
                    .or(details["name"].as_str())
                    .unwrap_or_default();
            }
            ["url" | "link_title" | "video", title, ..] => kept += title,
            _ => {}
        }
        kept += after;
    }

    // Older exports write a reference as `【12†source】`.
    let references: Vec<_> = markdown::between(&kept, "【", "】")
        .filter(|found| kept[found.clone()].contains('†'))
        .collect();
    for reference in references.into_iter().rev() {
        kept.replace_range(reference, "");
    }
    kept.replace(['\u{e203}', '\u{e204}', '\u{e206}'], "")
}

/// The messages of the branch last shown. Claude lists those of all branches together, and an
/// export that does not link them has only one branch.
fn shown_messages(record: &Object) -> Vec<&Object> {
    let all: Vec<&Object> = record["chat_messages"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_object)
        .collect();
    let by_id: HashMap<&str, &Object> = all
        .iter()
        .filter_map(|message| Some((message.get("uuid")?.as_str()?, *message)))
        .collect();
    let named = |holder: &Object, key: &str| by_id.get(holder.get(key)?.as_str()?).copied();
    let parent = |message: &&Object| named(message, "parent_message_uuid");
    let is_linked = all
        .iter()
        .skip(1)
        .all(|message| fields::text(message, "parent_message_uuid").is_some());
    if !is_linked || !all.iter().any(|message| parent(message).is_some()) {
        return all;
    }
    let newest = || {
        all.iter()
            .copied()
            .max_by_key(|message| fields::text(message, "created_at"))
    };
    let leaf = named(record, "current_leaf_message_uuid").or_else(newest);
    let mut branch: Vec<_> = std::iter::successors(leaf, parent)
        .take(all.len())
        .collect();
    branch.reverse();
    branch
}

fn from_claude(record: &Object, zone: Zone) -> Result<Conversation> {
    let mut time = first_time(record, ["created_at", "updated_at"], zone);
    let mut messages = Vec::new();
    for message in shown_messages(record) {
        time = fields::time(message, "created_at", zone)?.or(time);
        // `text` runs every block together, thinking and placeholders too; older exports have nothing else.
        let blocks = message
            .get("content")
            .filter(|blocks| blocks.as_array().is_some_and(|all| !all.is_empty()));
        messages.push(ImportedMessage {
            id: fields::text(message, "uuid"),
            role: role(&fields::text(message, "sender").ok_or_else(|| missing("sender"))?),
            content: blocks
                .or(message.get("text"))
                .map(text_of_parts)
                .unwrap_or_default(),
            created_at: time.ok_or_else(|| missing("created_at"))?,
        });
    }
    let session_id = fields::text(record, "uuid").ok_or_else(|| missing("uuid"))?;
    Ok(Conversation {
        session_id,
        title: fields::text(record, "name"),
        messages,
    })
}

fn role(written: &str) -> String {
    let role = written.trim().to_lowercase();
    if role == "human" { "user".into() } else { role }
}

/// The text of a message's content, which is a string or a list of parts. Images, thinking and tool
/// calls are left out.
fn text_of_parts(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts
            .iter()
            .filter_map(|part| part.as_str().or_else(|| part["text"].as_str()))
            .filter(|text| !text.trim().is_empty())
            .collect::<Vec<_>>()
            .join("\n\n"),
        other => other["text"]
            .as_str()
            .map_or_else(|| other.to_string(), str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn contents(record: &Value) -> Vec<String> {
        let conversation = read(record.as_object().unwrap(), Zone::UTC).unwrap();
        conversation
            .messages
            .into_iter()
            .map(|message| message.content)
            .collect()
    }

    #[test]
    fn names_survive_the_removal_of_citation_marks() {
        let marked = "Try \u{e200}entity\u{e202}[\"book\",\"Middlemarch\",0]\u{e201}.\u{e200}cite\u{e202}turn0search1\u{e201}【4:0†source】";
        let message = json!({"author": {"role": "assistant"}, "create_time": 1_774_350_001, "content": {"parts": [marked]}});
        let chatgpt = json!({"id": "a", "current_node": "m", "mapping": {"m": {"parent": null, "message": message}}});
        assert_eq!(contents(&chatgpt), ["Try Middlemarch."]);
    }

    #[test]
    fn a_record_that_is_no_message_names_its_fault() {
        let ambiguous =
            json!({"session_id": "s", "role": "user", "content": "x", "created_at": "03/04/2026"});
        for (record, words) in [
            (ambiguous, "not a time"),
            (json!({"name": "something else"}), "`session_id` is missing"),
        ] {
            let error = read(record.as_object().unwrap(), Zone::UTC).err().unwrap();
            assert!(error.message.contains(words), "{error}");
        }
    }

    #[test]
    fn only_the_branch_last_shown_is_taken() {
        let message = |id: &str, parent: &str| json!({"uuid": id, "parent_message_uuid": parent, "sender": "human", "text": id});
        let messages = [
            message("old", "0"),
            message("old answer", "old"),
            message("new", "0"),
            message("new answer", "new"),
        ];
        let claude =
            json!({"uuid": "c", "created_at": "2026-03-24T10:00:00Z", "chat_messages": messages});
        assert_eq!(contents(&claude), ["new", "new answer"]);
    }
}
