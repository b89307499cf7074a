//! Brings notes and chats in from files. Bad input changes nothing, and importing again adds only what is new.

mod chat_formats;
mod chats;
mod fields;
mod notes;
mod records;

pub use chats::Progress;
pub use notes::FoundNotes;
