//! Imports a chat export of any size in flat memory.

use std::collections::HashMap;

use rusqlite::Connection;
use serde::Serialize;
use serde_json::{Value, json};

use super::chat_formats::{self, Conversation, ImportedMessage};
use super::{Export, records};
use crate::clock::{self, Zone};
use crate::error::{Error, Result};
use crate::journal::forgotten::Forgotten;
use crate::journal::screen;
use crate::journal::withdrawal::WriteTime;
use crate::journal::{Journal, JournalSource, Setup};
use crate::sql::{self, Durability};
use crate::stop::Stop;
use crate::text;

/// Text written per transaction, so that other processes never wait long for the journal.
const BATCH_BYTES: usize = 1 << 20;
/// What a message costs to write beyond its text.
const MESSAGE_OVERHEAD_BYTES: usize = 256;

#[derive(Debug, Default, Serialize)]
pub struct ChatImport {
    pub chats_added: usize,
    pub messages_added: usize,
    /// The messages that the journal already had.
    pub messages_known: usize,
    /// The messages of chats that were forgotten, which are not imported again.
    pub messages_forgotten: usize,
    /// The conversations that could not be read, each with the reason.
    pub faulty_chats: Vec<String>,
}

/// How far into the export each of the two passes is, in bytes.
#[derive(Debug, Clone, Copy)]
pub enum ChatImportProgress {
    Checking(u64),
    Storing(u64),
}

impl Journal {
    /// Imports an export. It is read twice, so that nothing is stored from a file that is damaged
    /// or cut short.
    pub fn import_chats(
        &self,
        export: &Export,
        setup: &Setup,
        stop: &Stop,
        report: impl Fn(ChatImportProgress),
    ) -> Result<ChatImport> {
        let zone = setup.zone;
        let mut is_empty = true;
        let faults = each_conversation(export, zone, stop, |_, position| {
            is_empty = false;
            report(ChatImportProgress::Checking(position));
            Ok(())
        })?;
        if is_empty {
            let why = match faults.chats.first() {
                Some(first) => format!("none of its chats can be read, such as {first}"),
                None => "it has no chats".into(),
            };
            return Err(faults
                .links
                .unwrap_or(Error::invalid_input(why))
                .within(export.name()));
        }

        let mut writer = ChatWriter {
            zone,
            counts: ChatImport {
                faulty_chats: faults.chats,
                ..ChatImport::default()
            },
            duplicates: DuplicateCounter::default(),
        };
        let mut batch = Vec::new();
        let mut bytes = 0;
        let mut flush = |batch: &mut Vec<Conversation>| {
            sql::write(&self.database, Durability::Full, |connection| {
                screen::screen(connection, &setup.privacy, WriteTime::Earlier)?;
                writer.store(connection, std::mem::take(batch))?;
                screen::screen(connection, &setup.privacy, WriteTime::Now)
            })
        };
        each_conversation(export, zone, stop, |conversation, position| {
            for message in &conversation.messages {
                bytes += message.content.len() + MESSAGE_OVERHEAD_BYTES;
            }
            batch.push(conversation);
            if bytes >= BATCH_BYTES {
                bytes = 0;
                flush(&mut batch)?;
            }
            report(ChatImportProgress::Storing(position));
            Ok(())
        })?;
        flush(&mut batch)?;
        Ok(writer.counts)
    }
}

/// Calls `visit` with each conversation and the bytes read so far. It returns the faults of what it
/// skipped: bad conversations of an export, and a list of links.
fn each_conversation(
    export: &Export,
    zone: Zone,
    stop: &Stop,
    mut visit: impl FnMut(Conversation, u64) -> Result<()>,
) -> Result<Faults> {
    let mut faults = Faults::default();
    export.each_file(|source, position| {
        let mut is_export = false;
        records::for_each(source, |record| {
            stop.check()?;
            if let Some(links) = chat_formats::as_list_of_links(&record) {
                faults.links = Some(links);
                return Ok(());
            }
            is_export |= chat_formats::is_of_export(&record);
            match chat_formats::read(&record, zone) {
                Ok(conversation) => visit(conversation, position()),
                Err(fault) if is_export => {
                    faults.chats.push(format!(
                        "{}: {}",
                        chat_formats::name_of(&record),
                        fault.message
                    ));
                    Ok(())
                }
                Err(fault) => Err(fault),
            }
        })
    })?;
    Ok(faults)
}

#[derive(Default)]
struct Faults {
    chats: Vec<String>,
    links: Option<Error>,
}

struct ChatWriter {
    zone: Zone,
    counts: ChatImport,
    duplicates: DuplicateCounter,
}

impl ChatWriter {
    fn store(&mut self, connection: &Connection, batch: Vec<Conversation>) -> Result<()> {
        let mut rows = Vec::new();
        let mut last_chat = None;
        let forgotten = Forgotten::load(connection)?;
        for conversation in batch {
            let Conversation {
                session_id,
                title,
                messages,
            } = conversation;
            if forgotten.has(&JournalSource::Chat(session_id.clone())) {
                self.counts.messages_forgotten += messages.len();
                continue;
            } else if messages.is_empty() {
                continue;
            }
            rows.extend(
                messages
                    .into_iter()
                    .map(|message| self.row(&session_id, message)),
            );
            let chat = (session_id, title);
            if last_chat.as_ref() != Some(&chat) {
                let add = "INSERT INTO chats (session_id, title) SELECT ?1, ?2
                     WHERE ?1 NOT IN (SELECT session_id FROM private_chats) ON CONFLICT DO NOTHING";
                let rename = "UPDATE chats SET title = ?2 WHERE session_id = ?1 AND coalesce(?2, title) IS NOT title";
                self.counts.chats_added += connection
                    .prepare_cached(add)?
                    .execute((&chat.0, &chat.1))?;
                connection
                    .prepare_cached(rename)?
                    .execute((&chat.0, &chat.1))?;
            }
            last_chat = Some(chat);
        }

        // All messages go in one statement, since FTS5 writes out a segment of its index after
        // every statement.
        let add = "INSERT INTO messages (session_id, role, content, date, created_at, import_key)
                   SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5
                   FROM jsonb_each(?)
                   WHERE NOT EXISTS (SELECT 1 FROM private_messages WHERE session_id = value ->> 0 AND import_key = value ->> 5)
                   ON CONFLICT DO NOTHING";
        let offered = rows.len();
        let added = connection
            .prepare_cached(add)?
            .execute([Value::Array(rows)])?;
        self.counts.messages_added += added;
        self.counts.messages_known += offered - added;
        Ok(())
    }

    fn row(&mut self, session_id: &str, message: ImportedMessage) -> Value {
        let ImportedMessage {
            id,
            role,
            content,
            created_at,
        } = message;
        let date = created_at.with_timezone(&self.zone).date_naive();
        let created_at = clock::format_timestamp(created_at);
        let digest = || text::digest(&[session_id, &created_at, &role, &content].join("\0"));
        let key = id.unwrap_or_else(|| self.duplicates.key(&created_at, digest()));
        json!([session_id, role, content, date, created_at, key])
    }
}

/// Tells apart messages without ids that are alike in everything, such as two "ok"s in one minute.
#[derive(Default)]
struct DuplicateCounter {
    time: String,
    seen: HashMap<String, usize>,
}

impl DuplicateCounter {
    fn key(&mut self, time: &str, digest: String) -> String {
        if self.time != time {
            *self = Self {
                time: time.to_owned(),
                seen: HashMap::new(),
            };
        }
        let count = self.seen.entry(digest.clone()).or_default();
        *count += 1;
        format!("{digest}-{count}")
    }
}
