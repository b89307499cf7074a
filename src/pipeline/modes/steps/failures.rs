//! Joins the failures of a list's steps into one error.

use crate::domain::Step;
use crate::error::{Code, Error};

/// How many failures the error names. Further ones are only counted.
const MOST_NAMED: usize = 50;

pub struct StepFailure {
    /// The step's index and the item's, which give the same order however the calls were timed.
    pub position: (usize, usize),
    pub error: Error,
    pub exit_code: Option<i32>,
}

#[derive(Default)]
pub struct StepFailures {
    named: Vec<StepFailure>,
    others: usize,
}

/// Names a failed call by its tool and its item. Where the run could go on past it, also by the step's id if that says
/// more.
pub fn name_of(step: &Step, has_peer: bool, item: Option<&str>) -> String {
    let name = step.callee().map_or(step.label(), |tool| tool.as_str());
    let mut details = Vec::new();
    if step.label() != name && (has_peer || step.on_failure.is_some()) {
        details.push(format!("step {}", step.id));
    }
    if let Some(item) = item {
        details.push(format!("item {item}"));
    }
    if details.is_empty() {
        name.to_owned()
    } else {
        format!("{name} ({})", details.join(", "))
    }
}

impl StepFailures {
    pub fn add(&mut self, failure: StepFailure) {
        if self.named.len() < MOST_NAMED || failure.error.code != Code::Failed {
            self.named.push(failure);
        } else {
            self.others += 1;
        }
    }

    /// One failure that stands for all. It has the first one's exit code, and is a denial or a cancel if any of them
    /// is.
    pub fn into_one(mut self) -> Option<StepFailure> {
        self.named.sort_by_key(|failure| failure.position);
        let code = self
            .named
            .iter()
            .map(|failure| failure.error.code)
            .find(|code| matches!(code, Code::Denied | Code::Cancelled));
        let count = self.named.len() + self.others;
        let mut lines: Vec<String> = self
            .named
            .iter()
            .map(|failure| failure.error.message.replace('\n', "\n  "))
            .collect();
        if self.others > 0 {
            lines.push(format!(
                "and {} more, which `tools runs show` lists",
                self.others
            ));
        }
        let mut first = self.named.into_iter().next()?;
        if count > 1 {
            first.error.message =
                format!("{count} calls did not succeed:\n  {}", lines.join("\n  "));
            first.error.code = code.unwrap_or(Code::Failed);
        }
        Some(first)
    }
}
