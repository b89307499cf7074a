//! A workspace's marked block in a crontab. It works on bytes, so that other lines stay as they are.

use crate::error::{Error, Result};

pub const BEGIN: &str = "# BEGIN tools ";
pub const END: &str = "# END tools ";

pub struct Block {
    begin: String,
    end: String,
}

/// A crontab cut around one workspace's blocks.
struct SplitCrontab<'a> {
    before: Vec<u8>,
    inside: Vec<&'a [u8]>,
    after: Vec<u8>,
}

impl Block {
    pub fn of(root: &str) -> Self {
        Self {
            begin: format!("{BEGIN}[{root}]"),
            end: format!("{END}[{root}]"),
        }
    }

    /// The block's job line, unless the block is absent or the line was commented out.
    pub fn entry(&self, crontab: &[u8]) -> Result<Option<String>> {
        for line in self.cut(crontab)?.inside {
            let line = line.trim_ascii();
            if is_tick(line) && !line.starts_with(b"#") {
                return Ok(Some(String::from_utf8_lossy(line).into()));
            }
        }
        Ok(None)
    }

    /// Puts the block where it was, else at the end.
    pub fn install(&self, crontab: &[u8], entry: &str) -> Result<Vec<u8>> {
        let SplitCrontab {
            mut before, after, ..
        } = self.cut(crontab)?;
        if before.last().is_some_and(|last| *last != b'\n') {
            before.push(b'\n');
        }
        Ok([before, self.text(entry).into_bytes(), after].concat())
    }

    pub fn uninstall(&self, crontab: &[u8]) -> Result<Vec<u8>> {
        let parts = self.cut(crontab)?;
        Ok([parts.before, parts.after].concat())
    }

    pub fn text(&self, entry: &str) -> String {
        format!("{}\n{entry}\n{}\n", self.begin, self.end)
    }

    /// Splits a crontab around this block. A line that somebody added between the markers is theirs, and ends up after
    /// the block.
    fn cut<'a>(&self, crontab: &'a [u8]) -> Result<SplitCrontab<'a>> {
        let mut parts = SplitCrontab {
            before: Vec::new(),
            inside: Vec::new(),
            after: Vec::new(),
        };
        let mut opened_at = None;
        let mut was_seen = false;
        for (index, line) in crontab.split_inclusive(|byte| *byte == b'\n').enumerate() {
            let text = line.trim_ascii();
            if text == self.begin.as_bytes() {
                opened_at.get_or_insert(index + 1);
                was_seen = true;
            } else if text == self.end.as_bytes() {
                opened_at = None;
            } else if opened_at.is_some() && is_tick(text) {
                parts.inside.push(line);
            } else if was_seen {
                parts.after.extend(line);
            } else {
                parts.before.extend(line);
            }
        }
        match opened_at {
            None => Ok(parts),
            Some(line) => Err(Error::failed(format!(
                "the block at line {line} of the crontab has no end"
            ))
            .hint(format!("delete the block, or end it with `{}`", self.end))),
        }
    }
}

fn is_tick(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line);
    line.contains(" -C ") && line.split_whitespace().any(|word| word == "tick")
}

#[cfg(test)]
mod tests {
    use super::*;

    const OTHERS: &[u8] = b"# caf\xe9\r\n\n0 4 * * *\tbackup  \n";
    const OLD: &str = "* * * * * /old -C /a tick";
    const NEW: &str = "* * * * * /new -C /a tick";

    #[test]
    fn each_workspace_has_one_entry_and_other_bytes_stay() {
        let first = Block::of("/a");
        let second = Block::of("/a/b");
        let both = second
            .install(&first.install(OTHERS, OLD).unwrap(), OLD)
            .unwrap();
        let moved = first.install(&both, NEW).unwrap();
        assert_eq!(
            moved,
            [
                OTHERS,
                first.text(NEW).as_bytes(),
                second.text(OLD).as_bytes()
            ]
            .concat()
        );
        assert_eq!(first.entry(&moved).unwrap().as_deref(), Some(NEW));
        assert_eq!(
            second.uninstall(&first.uninstall(&moved).unwrap()).unwrap(),
            OTHERS
        );
    }

    #[test]
    fn a_line_added_inside_the_block_is_kept() {
        let block = Block::of("/a");
        let edited = block.text(&format!("{OLD}\n@daily mine"));
        assert_eq!(
            block.uninstall(edited.as_bytes()).unwrap(),
            b"@daily mine\n"
        );
    }

    #[test]
    fn a_block_without_an_end_is_left_for_a_person() {
        let error = Block::of("/a")
            .uninstall(b"\n# BEGIN tools [/a]\n@daily mine\n")
            .unwrap_err();
        assert!(error.message.contains("line 2"));
    }
}
