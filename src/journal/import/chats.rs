//! Imports a chat export of any size in flat memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::Seek;

use chrono_tz::Tz;
use rusqlite::Connection;
use serde::Serialize;

use super::chat_formats::{self, Conversation};
use super::records;
use crate::clock;
use crate::error::{Context, Error, Result};
use crate::journal::Journal;
use crate::sql::{self, Durability};
use crate::stop::Stop;
use crate::text;

/// Text written per transaction, so that other processes never wait long for the journal.
const BATCH_BYTES: usize = 2 << 20;
/// What a message costs to write beyond its text.
const MESSAGE_OVERHEAD_BYTES: usize = 256;

#[derive(Debug, Default, Serialize)]
pub struct ChatImport {
    pub chats_added: usize,
    pub messages_added: usize,
    /// Already in the journal.
    pub messages_known: usize,
}

/// How far into the file each of the two passes is, in bytes.
#[derive(Debug, Clone, Copy)]
pub enum Progress {
    Checking(u64),
    Storing(u64),
}

impl Journal {
    /// Reads the file twice: nothing is stored unless all of it is sound.
    pub fn import_chats(
        &self,
        file: &File,
        zone: Tz,
        stop: &Stop,
        report: impl Fn(Progress),
    ) -> Result<ChatImport> {
        let mut is_empty = true;
        each_conversation(file, zone, stop, |_, position| {
            is_empty = false;
            report(Progress::Checking(position));
            Ok(())
        })?;
        if is_empty {
            return Err(Error::invalid_input("it has no chats"));
        }
        let mut writer = Writer { zone, counts: ChatImport::default(), twins: Twins::default() };
        let (mut batch, mut bytes) = (Vec::new(), 0);
        let mut flush = |batch: &mut Vec<Conversation>| {
            sql::write(&self.database, Durability::Full, |connection| {
                batch.drain(..).try_for_each(|conversation| writer.store(connection, conversation))
            })
        };
        each_conversation(file, zone, stop, |conversation, position| {
            bytes +=
                conversation.messages.iter().map(|m| m.content.len() + MESSAGE_OVERHEAD_BYTES).sum::<usize>();
            batch.push(conversation);
            if bytes >= BATCH_BYTES {
                bytes = 0;
                flush(&mut batch)?;
            }
            report(Progress::Storing(position));
            Ok(())
        })?;
        flush(&mut batch)?;
        Ok(writer.counts)
    }
}

fn each_conversation(
    mut file: &File,
    zone: Tz,
    stop: &Stop,
    mut visit: impl FnMut(Conversation, u64) -> Result<()>,
) -> Result<()> {
    file.rewind().context(|| "cannot read it".into())?;
    records::for_each(file, |record| {
        stop.check()?;
        visit(chat_formats::read(&record, zone)?, file.stream_position().unwrap_or(0))
    })
}

struct Writer {
    zone: Tz,
    counts: ChatImport,
    twins: Twins,
}

impl Writer {
    fn store(&mut self, connection: &Connection, conversation: Conversation) -> Result<()> {
        let Conversation { session_id, title, messages } = conversation;
        if messages.is_empty() {
            return Ok(());
        }
        let add_chat = "INSERT INTO chats (session_id, title) VALUES (?, ?) ON CONFLICT DO NOTHING";
        self.counts.chats_added += connection.prepare_cached(add_chat)?.execute((&session_id, &title))?;
        let rename =
            "UPDATE chats SET title = ?2 WHERE session_id = ?1 AND ?2 IS NOT NULL AND title IS NOT ?2";
        connection.prepare_cached(rename)?.execute((&session_id, &title))?;
        let mut add_message = connection.prepare_cached(
            "INSERT INTO messages (session_id, role, content, date, created_at, import_key) VALUES (?, ?, ?, ?, ?, ?)
             ON CONFLICT DO NOTHING",
        )?;
        for message in messages {
            let date = message.created_at.with_timezone(&self.zone).date_naive();
            let created_at = clock::format_timestamp(message.created_at);
            let key = message.id.unwrap_or_else(|| {
                self.twins.key(
                    &created_at,
                    text::digest(&[&*session_id, &created_at, &message.role, &message.content].join("\0")),
                )
            });
            let added =
                add_message.execute((&session_id, message.role, message.content, date, created_at, key))?;
            self.counts.messages_added += added;
            self.counts.messages_known += 1 - added;
        }
        Ok(())
    }
}

/// Tells apart messages without ids that are alike in everything, such as two "ok"s in one minute.
#[derive(Default)]
struct Twins {
    time: String,
    seen: HashMap<String, usize>,
}

impl Twins {
    fn key(&mut self, time: &str, digest: String) -> String {
        if self.time != time {
            *self = Self { time: time.to_owned(), seen: HashMap::new() };
        }
        let count = self.seen.entry(digest.clone()).or_default();
        *count += 1;
        format!("{digest}-{count}")
    }
}
