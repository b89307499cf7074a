//! The `retry` of a tool or an inline step.

use serde::{Deserialize, Serialize};

use super::Span;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    /// The number of attempts, counting the first.
    pub attempts: u32,
    /// The wait before the second attempt. It doubles for each later one.
    pub delay: Span,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_delay: Option<Span>,
    /// If this is not empty, a command is tried again only when it exits with one of these codes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exit_codes: Vec<i32>,
}
