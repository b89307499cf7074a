//! The lines of one run's log that another's lacks. Lines are compared by their shape: their words, less the times,
//! ids and counts.

use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;

use crate::domain::{Name, Run, RunId, Stream};
use crate::error::Result;
use crate::limits;
use crate::mask::Mask;
use crate::pipeline::log_reader::{LogPiece, LogReader};
use crate::store::Store;
use crate::text::{self, terminal};

const CALENDAR_WORDS: &str = "mon monday tue tuesday wed wednesday thu thursday fri friday sat saturday sun sunday \
    jan january feb february mar march apr april may jun june jul july aug august sep sept september oct october \
    nov november dec december";

/// Units count as part of the number before them, since they change with it.
const UNITS: &str = "ns us µs ms s sec secs second seconds m min mins minute minutes h hour hours d day days \
    b byte bytes k kb kib mb mib g gb gib tb tib am pm";

/// A number after one of these says what happened, and is no count.
const CODE_WORDS: &str = "code status errno error exit signal http returned";

#[derive(Serialize, Default)]
pub struct NewLines {
    /// How many different lines are new. If there are many, `lines` has only the last.
    pub count: usize,
    pub lines: Vec<NewLine>,
}

#[derive(Serialize)]
pub struct NewLine {
    pub run_id: RunId,
    pub tool_name: Name,
    pub stream: Stream,
    /// The first line of its shape.
    pub text: String,
    /// How many lines had that shape.
    pub times: usize,
}

pub fn new_lines(
    store: &Store,
    mask: &Mask,
    before: &Run,
    after: &Run,
    last_lines: Option<usize>,
) -> Result<NewLines> {
    let normalizer = LineNormalizer::new();
    let mut seen = HashSet::new();
    each_line(store, before, last_lines, |_, line| {
        seen.extend(normalizer.shape_of(line));
    })?;

    let mut count = 0;
    let mut kept: VecDeque<(u64, NewLine)> = VecDeque::new();
    each_line(store, after, last_lines, |piece, line| {
        let Some(shape) = normalizer.shape_of(line) else {
            return;
        };
        if !seen.insert(shape) {
            if let Some((_, first)) = kept.iter_mut().find(|(other, _)| *other == shape) {
                first.times += 1;
            }
            return;
        }
        count += 1;
        if kept.len() == limits::DIFF_LINES {
            kept.pop_front();
        }
        let line = NewLine {
            run_id: piece.run.run_id,
            tool_name: piece.run.tool_name.clone(),
            stream: piece.stream,
            // Mask again: removing the colour codes can join the parts of a secret.
            text: text::cut_to_bytes(&mask.text(line), limits::DIFF_LINE_BYTES),
            times: 1,
        };
        kept.push_back((shape, line));
    })?;
    let lines = kept.into_iter().map(|(_, line)| line).collect();
    Ok(NewLines { count, lines })
}

/// Calls `visit` with each line of the tree's logs, as a terminal would show it.
fn each_line(
    store: &Store,
    run: &Run,
    last_lines: Option<usize>,
    mut visit: impl FnMut(&LogPiece, &str),
) -> Result<()> {
    let calls = run.tree();
    let mut reader = LogReader::by_line(None)?;
    if let Some(lines) = last_lines {
        reader.keep_last(store, &calls, lines)?;
    }
    for piece in reader.read(store, &calls, true) {
        let piece = piece?;
        visit(&piece, terminal::as_shown(&piece.text()).trim_end());
    }
    Ok(())
}

struct LineNormalizer {
    calendar_words: HashSet<&'static str>,
    units: HashSet<&'static str>,
    code_words: HashSet<&'static str>,
}

impl LineNormalizer {
    fn new() -> Self {
        Self {
            calendar_words: CALENDAR_WORDS.split(' ').collect(),
            units: UNITS.split(' ').collect(),
            code_words: CODE_WORDS.split(' ').collect(),
        }
    }

    /// A hash of the line's shape, or `None` for a line without words.
    fn shape_of(&self, line: &str) -> Option<u64> {
        let line = line.to_lowercase();
        let words = line.split(|letter: char| !letter.is_alphanumeric());
        let mut shape = Vec::new();
        let mut previous = "";
        for word in words.filter(|word| !word.is_empty()) {
            let follows_value = shape.last() == Some(&"#");
            let is_code = self.code_words.contains(previous) && is_short_number(word);
            // `mktemp` makes names such as tmp.XkQpRzLmNo.
            let is_temporary = previous == "tmp" && word.len() == 10;
            if is_code {
                shape.push(word);
            } else if is_temporary || self.is_value(word, follows_value) {
                if !follows_value {
                    shape.push("#");
                }
            } else if follows_value {
                // "1 file" and "2 files" are the same.
                shape.push(word.strip_suffix('s').unwrap_or(word));
            } else {
                shape.push(word);
            }
            previous = word;
        }
        if shape.is_empty() {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        shape.hash(&mut hasher);
        Some(hasher.finish())
    }

    fn is_value(&self, word: &str, follows_value: bool) -> bool {
        // A hash, or a group of a UUID, need not have a digit.
        let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit())
            && (word.len() >= 7 || (follows_value && word.len() == 4));
        is_hex
            || word.bytes().any(|byte| byte.is_ascii_digit())
            || self.calendar_words.contains(word)
            || (follows_value && self.units.contains(word))
    }
}

fn is_short_number(word: &str) -> bool {
    word.len() <= 3 && word.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_ids_and_counts_make_no_line_new() {
        let normalizer = LineNormalizer::new();
        for (one, other) in [
            (
                "2026-03-25T12:00:01Z up",
                "2026-04-01T09:59:59.123+02:00 up",
            ),
            ("Wed Mar 25 9:00 AM up", "Thu Apr  2 11:00 PM up"),
            ("copied 1 file in 900 ms", "copied 1,204 files in 1m 3.5s"),
            ("sent 12 KB", "sent 1.5 GiB"),
            ("at commit 9fceb02", "at commit abcdefa"),
            (
                "job 3f2b8c1e-face-4d2a-beef-0242ac120002 ok",
                "job 00000000-1111-4222-8333-444444444444 ok",
            ),
            ("in /tmp/tmp.XkQpRzLmNo/a", "in /tmp/tmp.aB3xQz9K1p/a"),
        ] {
            assert_eq!(
                normalizer.shape_of(one),
                normalizer.shape_of(other),
                "{one}"
            );
        }
    }

    #[test]
    fn other_words_and_codes_do() {
        let normalizer = LineNormalizer::new();
        for (one, other) in [
            ("12:00 copied 3 files", "12:00 skipped 3 files"),
            ("HTTP 200", "HTTP 503"),
            ("exit code: 0", "exit code: 23"),
            ("reading /srv/a", "reading /srv/b"),
            ("磁盘正常", "磁盘已满"),
        ] {
            assert_ne!(
                normalizer.shape_of(one),
                normalizer.shape_of(other),
                "{one}"
            );
        }
        assert_eq!(normalizer.shape_of(" ---- "), None);
    }
}
