//! The marks with which the other side's shell says that the command has started, and how it exited.
//!
//! They travel in the command's own streams, since not every client has another channel. A random word keeps output from
//! passing for one.

use memchr::memmem;

use crate::domain::RunId;

/// The record separator, which text rarely has. So output is seldom held back for being the start of a mark.
const OPENER: u8 = 0x1e;

#[derive(Clone)]
pub struct Marks {
    word: String,
    /// What may be the start of a mark.
    held: Vec<u8>,
}

#[derive(Debug, PartialEq)]
pub enum Piece {
    Output(Vec<u8>),
    /// With the job's id, which may be empty.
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

    /// `value` is shell text. A mark ends its line, because Slurm passes on only whole lines.
    pub fn command_to_print(&self, kind: &str, value: &str) -> String {
        format!(
            r#"printf '\{OPENER:03o}{} {kind} %s\n' "{value}""#,
            self.word
        )
    }

    /// Takes the next bytes of one stream apart.
    pub fn split(&mut self, bytes: &[u8]) -> Vec<Piece> {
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
                pieces.push(Piece::Output(output));
            }
            let Some(end) = memchr::memchr(b'\n', &self.held) else {
                return pieces;
            };
            let line: Vec<u8> = self.held.drain(..=end).collect();
            match String::from_utf8_lossy(&line[prefix.len()..end])
                .trim_start()
                .split_once(' ')
            {
                Some(("start", id)) => pieces.push(Piece::Started(id.trim().to_owned())),
                Some(("exit", code)) => pieces.extend(code.trim().parse().map(Piece::Exited)),
                _ => {}
            }
        }
    }

    /// What was held back and turned out to be output.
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
                .flat_map(|it| marks.split(it))
            {
                match piece {
                    Piece::Output(bytes) => seen += str::from_utf8(&bytes).unwrap(),
                    Piece::Started(id) => seen += &format!("<{id}>"),
                    Piece::Exited(code) => seen += &format!("[{code}]"),
                }
            }
            assert_eq!(seen, "banner<7>\x1e\x1ea\nb[255]");
            assert_eq!(marks.finish(), [OPENER]);
        }
    }
}
