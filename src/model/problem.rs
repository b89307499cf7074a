use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::words;

words! {
    pub enum Severity {
        Error = "error",
        Warning = "warning",
    }
}

/// Something wrong in a file, and where. Lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub severity: Severity,
    pub message: String,
    pub hint: Option<String>,
    pub source_line: Option<String>,
}

impl Problem {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// The place, the message and the source line with a mark under the column. The hint is not included.
impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}: {}", self.file, self.line, self.column, self.message)?;
        let Some(source) = &self.source_line else { return Ok(()) };
        let margin = self.line.to_string().len();
        let indent = self.column.saturating_sub(1).min(source.chars().count());
        write!(f, "\n  {} | {}\n  {:margin$} | {:indent$}^", self.line, source.replace('\t', " "), "", "")
    }
}
