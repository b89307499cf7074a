//! Splits a file into its documents, parses each, and gives each problem its line and column.

use std::ops::Range;

use super::{Node, YamlPlace, locate, parse, syntax_hint};
use crate::domain::{Problem, Severity};
use crate::error::Error;
use crate::limits;

/// Finding a line costs a parse, so later problems in one document are reported at its start.
const MOST_LOCATED: usize = 200;
const LONGEST_SOURCE_LINE: usize = 240;

/// One of a file's `---`-separated documents. A syntax error in one does not hide the others.
#[derive(Debug, Clone)]
pub struct Document {
    pub file: String,
    pub text: String,
    /// The byte range of `text` in the file.
    pub range: Range<usize>,
    lines_before: usize,
}

/// A problem whose line has not been worked out yet.
#[derive(Debug, Clone)]
pub struct UnlocatedProblem {
    pub place: YamlPlace,
    pub severity: Severity,
    pub error: Error,
}

impl Document {
    /// Treats all of `text` as one document.
    pub fn whole(file: &str, text: &str) -> Self {
        Self {
            file: file.to_owned(),
            text: text.to_owned(),
            range: 0..text.len(),
            lines_before: 0,
        }
    }

    /// Splits a decoded file at each `---`, and drops the documents that hold only comments.
    pub fn split(file: &str, text: &str) -> Vec<Self> {
        let mut starts = vec![(0, 0)];
        let mut offset = 0;
        for (index, line) in text.split_inclusive('\n').enumerate() {
            if after_marker(line, "---").is_some() {
                starts.push((offset, index));
            }
            offset += line.len();
        }

        let mut documents = Vec::new();
        for (index, &(start, lines_before)) in starts.iter().enumerate() {
            let end = starts.get(index + 1).map_or(text.len(), |(next, _)| *next);
            if text[start..end].lines().any(has_content) {
                documents.push(Self {
                    file: file.to_owned(),
                    text: text[start..end].to_owned(),
                    range: start..end,
                    lines_before,
                });
            }
        }
        documents
    }

    /// Returns the tree and a problem for each duplicate key, or else the syntax error.
    pub fn parse(&self) -> Result<(Node, Vec<UnlocatedProblem>), Box<Problem>> {
        // libyaml takes quadratic time over deep brackets, before the real depth can be counted.
        if bracket_depth(&self.text) > 16 * limits::NESTING {
            return Err(Box::new(self.problem_at(
                1,
                1,
                Severity::Error,
                Error::broken(parse::too_deep()),
            )));
        }
        let (node, repeated) =
            parse::parse(&self.text).map_err(|error| Box::new(self.syntax_problem(&error)))?;
        let finding = |place: YamlPlace| {
            let message = format!("duplicate key `{}`", place.field().unwrap_or_default());
            UnlocatedProblem {
                place,
                severity: Severity::Error,
                error: Error::broken(message).hint("keep one of the two"),
            }
        };
        Ok((node, repeated.into_iter().map(finding).collect()))
    }

    /// Like `parse`, but a duplicate key is an error too.
    pub fn parse_strictly(&self) -> Result<Node, Box<Problem>> {
        let (root, findings) = self.parse()?;
        match self.problems(&root, findings).into_iter().next() {
            Some(problem) => Err(Box::new(problem)),
            None => Ok(root),
        }
    }

    /// Works out the line and column of each of `findings`. `root` is this document's tree.
    pub fn problems(&self, root: &Node, findings: Vec<UnlocatedProblem>) -> Vec<Problem> {
        let problem = |(index, finding): (usize, UnlocatedProblem)| {
            let (line, column) = if index < MOST_LOCATED {
                locate::locate(&self.text, root, &finding.place)
            } else {
                (1, 1)
            };
            self.problem_at(line, column, finding.severity, finding.error)
        };
        findings.into_iter().enumerate().map(problem).collect()
    }

    /// The line of a place, counted from 1 within this document.
    pub fn line_of(&self, root: &Node, place: &YamlPlace) -> usize {
        locate::locate(&self.text, root, place).0
    }

    fn syntax_problem(&self, error: &serde_yaml::Error) -> Problem {
        let (line, column) = error
            .location()
            .map_or((1, 1), |location| (location.line(), location.column()));
        let line = line.min(self.text.lines().count()).max(1);
        let source = self.text.lines().nth(line - 1).unwrap_or_default();
        let above = self.text.lines().take(line - 1).last().unwrap_or_default();
        let (message, hint) =
            syntax_hint::explain(syntax_hint::message(error), above, source, column);
        self.problem_at(
            line,
            column,
            Severity::Error,
            Error::broken(message).maybe_hint(hint),
        )
    }

    fn problem_at(&self, line: usize, column: usize, severity: Severity, error: Error) -> Problem {
        Problem {
            file: self.file.clone(),
            line: self.lines_before + line,
            column,
            severity,
            message: error.message,
            hint: error.hint,
            source_line: self
                .text
                .lines()
                .nth(line - 1)
                .map(|line| line.chars().take(LONGEST_SOURCE_LINE).collect()),
        }
    }
}

/// The rest of a line that starts with a document marker. There, `---` is a marker even inside a block or a quoted
/// value.
pub fn after_marker<'a>(line: &'a str, marker: &str) -> Option<&'a str> {
    line.strip_prefix(marker)
        .filter(|rest| rest.chars().next().is_none_or(char::is_whitespace))
}

fn has_content(line: &str) -> bool {
    let rest = after_marker(line, "---")
        .or_else(|| after_marker(line, "..."))
        .unwrap_or(line)
        .trim();
    !rest.is_empty() && !rest.starts_with('#') && !line.starts_with("%YAML")
}

fn bracket_depth(text: &str) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
