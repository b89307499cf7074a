//! The marks with which the shell at the site reports that the command has started, and how it exited.
//!
//! They travel in the command's own streams, since not every client has another channel. A random word keeps output from
//! passing for one.

use memchr::memmem;

use crate::domain::RunId;

/// The record separator, which text rarely has. So output is seldom held back for being the start of a mark.
const OPENER: u8 = 0x1e;

/// Finds the marks in one stream.
#[derive(Clone)]
pub struct Marks {
    /// The random word that follows `OPENER` in each mark.
    word: String,
    /// Bytes that are held back because they may be the start of a mark.
    held: Vec<u8>,
}

#[derive(Debug, PartialEq)]
pub enum StreamItem {
    Output(Vec<u8>),
    /// The command has started. This holds the job's id, which may be empty.
    Started(String),
    Exited(i32),
}

impl Marks {
    pub fn new() -> Self {
        Self {
            word: RunId::generate().to_string(),
            held: Vec::new(),
        }
    }

    /// Returns the shell command that prints a mark. `value` is shell text. A mark ends its line, because Slurm passes on
    /// only whole lines.
    pub fn command_to_print(&self, kind: &str, value: &str) -> String {
        format!(
            r#"printf '\{OPENER:03o}{} {kind} %s\n' "{value}""#,
            self.word
        )
    }

    /// Splits the next bytes of the stream into output and marks.
    pub fn split(&mut self, bytes: &[u8]) -> Vec<StreamItem> {
        let prefix = [&[OPENER], self.word.as_bytes()].concat();
        let mut pieces = Vec::new();
        self.held.extend_from_slice(bytes);
        loop {
            let mark = memmem::find(&self.held, &prefix);
            let last_opener = memchr::memrchr(OPENER, &self.held);
            let partial = last_opener.filter(|at| prefix.starts_with(&self.held[*at..]));
            let rest = self
                .held
                .split_off(mark.or(partial).unwrap_or(self.held.len()));
            let output = std::mem::replace(&mut self.held, rest);
            if !output.is_empty() {
                pieces.push(StreamItem::Output(output));
            }

            let Some(end) = memchr::memchr(b'\n', &self.held) else {
                return pieces;
            };
            let line: Vec<u8> = self.held.drain(..=end).collect();
            let body = String::from_utf8_lossy(&line[prefix.len()..end]);
            match body.trim_start().split_once(' ') {
                Some(("start", id)) => pieces.push(StreamItem::Started(id.trim().to_owned())),
                Some(("exit", code)) => pieces.extend(code.trim().parse().map(StreamItem::Exited)),
                _ => {}
            }
        }
    }

    /// At the end of the stream, returns the bytes that were held back, which are output after all.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_found_wherever_the_stream_is_cut_and_the_output_stays_whole() {
        let fresh = Marks::new();
        let word = &fresh.word;
        let stream = format!("banner\x1e{word} start 7\n\x1e\x1ea\nb\x1e{word} exit 255\n\x1e");
        for size in 1..stream.len() {
            let mut marks = fresh.clone();
            let mut seen = String::new();
            for piece in stream
                .as_bytes()
                .chunks(size)
                .flat_map(|chunk| marks.split(chunk))
            {
                match piece {
                    StreamItem::Output(bytes) => seen += str::from_utf8(&bytes).unwrap(),
                    StreamItem::Started(id) => seen += &format!("<{id}>"),
                    StreamItem::Exited(code) => seen += &format!("[{code}]"),
                }
            }
            assert_eq!(seen, "banner<7>\x1e\x1ea\nb[255]");
            assert_eq!(marks.finish(), [OPENER]);
        }
    }
}
