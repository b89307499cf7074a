//! Language models: which one is meant, and one request to it through any of the APIs.

mod choice;
mod client;
mod concession;
mod embeddings;
mod explain;
mod failure;
mod frames;
mod names;
mod protocol;
mod providers;
mod request;
mod schema;
mod thoughts;
mod transport;
mod wire;

pub use choice::{HOW_TO_CHOOSE, Model, choose, key_variables, resolve};
pub use client::{Client, first_body};
pub use embeddings::Encoder;
pub use explain::check_finish;
pub use failure::{Cause, Failure};
pub use request::{Caller, Offer, Progress, Request, Respondent};
pub use schema::portable as portable_schema;
