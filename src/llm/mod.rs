//! Language models: which one is meant, and one request to it through any of the APIs.

mod choice;
mod client;
mod embeddings;
mod explain;
mod failure;
mod frames;
mod names;
mod protocol;
mod providers;
mod quirk;
mod request;
mod schema;
mod thoughts;
mod transport;
mod wire;

pub use choice::{HOW_TO_CHOOSE, Model, choose, key_variables, none_chosen, resolve};
pub use client::{Client, first_body};
pub use embeddings::Encoder;
pub use explain::check_finish;
pub use failure::{ModelFailure, ModelFailureKind};
pub use request::{ModelBackend, ModelCaller, ModelRequest, ReplyProgress, ToolSpec};
pub use schema::portable as portable_schema;
