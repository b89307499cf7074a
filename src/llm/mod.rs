//! Language models: which one is meant, and one request to it through either API.

mod anthropic;
mod choice;
mod client;
mod embeddings;
mod failure;
mod openai;
mod transport;

pub use choice::{HOW_TO_CHOOSE, Model, choose, key_variables, resolve};
pub use client::{Client, Offer, Request};
pub use embeddings::Encoder;
pub use failure::check_finish;
