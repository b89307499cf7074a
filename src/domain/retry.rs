//! The `retry` of a tool or an inline step.

use serde::{Deserialize, Serialize};

use super::Span;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    /// In all, counting the first.
    pub attempts: u32,
    /// Before the second attempt; it doubles after that.
    pub delay: Span,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_delay: Option<Span>,
    /// Only a command that exits with one of these is tried again, if there are any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exit_codes: Vec<i32>,
}
