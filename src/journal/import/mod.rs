//! Brings notes and chats in from files. Bad input changes nothing, and importing again adds only what is new.

mod chat_formats;
mod chats;
mod export;
mod fields;
mod notes;
mod records;

pub use chats::ChatImportProgress;
pub use export::Export;
pub use notes::FoundNotes;
