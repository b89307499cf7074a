//! `include`: the task files and the folders that join a workspace.

mod definition;
mod discover;
mod included;
mod layout;
mod listing;
mod namespaces;
mod package;
mod related;
mod runner;
mod task_files;
mod words;

pub(super) use definition::{extended, task_tools};
pub use discover::discover;
pub use included::{Included, Relist, is_checked_by_validate};
pub use layout::Layout;
pub(super) use layout::TaskFile;
pub use listing::TaskListing;
pub(super) use runner::Runner;
pub use task_files::task_files_in;
pub use words::check_words;
