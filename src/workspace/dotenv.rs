//! Reads and appends to `.env` files. The dotenv crates expand `$NAME` in every value, which would change a secret
//! that has a `$` in it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::DOTENV_FILE;
use super::file_format::write_keeping_format;
use crate::error::{Error, Result};
use crate::{limits, text};

#[derive(Debug, Clone, Default)]
pub struct Dotenv {
    /// The last value of each name, with no reference expanded.
    pub values: BTreeMap<String, String>,
    /// Every assignment, in the file's order.
    pub entries: Vec<DotenvEntry>,
}

#[derive(Debug, Clone)]
pub struct DotenvEntry {
    pub name: String,
    pub line: usize,
    pub value: String,
    /// The value for `interpolation`, where `$$` is a `$` that stands for itself.
    pub template: String,
    /// More text follows the closing quote. This is an error only for whoever needs the value.
    pub has_trailing_text: bool,
}

impl Dotenv {
    pub fn get(&self, name: &str) -> Result<Option<&String>> {
        match self.entries.iter().rfind(|entry| entry.name == name) {
            Some(entry) if entry.has_trailing_text => {
                Err(trailing_text_error(name, entry.line, &DOTENV_FILE))
            }
            entry => Ok(entry.map(|entry| &entry.value)),
        }
    }
}

pub fn trailing_text_error(name: &str, line: usize, file: &dyn Display) -> Error {
    let error = format!("line {line} of {file} has text after the closing quote of {name}");
    Error::broken(error).hint(
        "put the whole value in double quotes, with \\\" for a quote; a comment starts with #",
    )
}

/// Reads `path` if it is a regular file. A folder named `.env` is usually a Python environment, and a FIFO belongs to
/// a password manager, which would prompt.
pub fn read_if_there(path: &Path) -> Result<Dotenv> {
    if path.is_file() {
        read(path)
    } else {
        Ok(Dotenv::default())
    }
}

pub fn read(path: &Path) -> Result<Dotenv> {
    text::read(path, limits::FILE_BYTES)
        .and_then(|text| parse(&text))
        .map_err(|error| error.within(path.display()))
}

/// Appends variables to the file. A new file is readable by its owner alone.
pub fn append(path: &Path, variables: &BTreeMap<String, String>) -> Result<()> {
    let _ = std::fs::File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path);
    let mut content =
        text::read(path, limits::FILE_BYTES).map_err(|error| error.within(path.display()))?;
    if !content.is_empty() && !content.ends_with('\n') {
        content.push('\n');
    }
    for (name, value) in variables {
        let escaped = value
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('$', "\\$")
            .replace('\n', "\\n");
        content += &format!("{name}=\"{escaped}\"\n");
    }
    write_keeping_format(path, &content)
}

/// Errors give a line's number and never its text, which may be a secret.
fn parse(text: &str) -> Result<Dotenv> {
    let mut dotenv = Dotenv::default();
    let mut rest = text.trim_start();
    let mut number = 1;
    let mut counted = 0;
    while !rest.is_empty() {
        number += text[counted..text.len() - rest.len()].matches('\n').count();
        counted = text.len() - rest.len();
        let refuse = |why: &str| {
            Error::broken(format!("line {number} {why}")).hint("write NAME=value, one on each line")
        };
        let line = rest.lines().next().unwrap_or(rest);
        if !line.starts_with('#') && !only_exports(line) {
            let (name, _) = line.split_once('=').ok_or_else(|| refuse("has no `=`"))?;
            let written = &rest[name.len() + 1..];
            let (value, after) =
                read_value(written).ok_or_else(|| refuse("opens a quote that is not closed"))?;
            let name = name.strip_prefix("export ").unwrap_or(name).trim();
            dotenv.entries.push(DotenvEntry {
                name: name.to_owned(),
                line: number,
                template: template_of(&written[..written.len() - after.len()], &value),
                value: value.clone(),
                has_trailing_text: !ends_value(after),
            });
            dotenv.values.insert(name.to_owned(), value);
            rest = after;
        }
        rest = rest
            .split_once('\n')
            .map_or("", |(_, next)| next.trim_start());
    }
    Ok(dotenv)
}

/// Whether the line is a shell's `export NAME`, which sets nothing.
fn only_exports(line: &str) -> bool {
    let code = line.split('#').next().unwrap_or(line);
    code.starts_with("export ") && !code.contains('=')
}

/// Turns a value into a template for `interpolation`. Single quotes and backticks make every `$` literal. Between
/// double quotes, `\$` makes one literal.
fn template_of(written: &str, value: &str) -> String {
    let written = written.trim();
    if written.starts_with(['\'', '`']) {
        return value.replace('$', "$$");
    }
    let Some(quoted) = written.strip_prefix('"') else {
        return value.to_owned();
    };
    let mut template = String::new();
    let mut letters = quoted.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '"' => break,
            '\\' => match letters.next() {
                Some('n') => template.push('\n'),
                Some('r') => template.push('\r'),
                Some('t') => template.push('\t'),
                Some('$') => template += "$$",
                Some(escaped @ ('"' | '\\')) => template.push(escaped),
                other => template.extend(['\\'].into_iter().chain(other)),
            },
            letter => template.push(letter),
        }
    }
    template
}

/// Whether the rest of the line is empty or a comment.
fn ends_value(after: &str) -> bool {
    let rest = after.lines().next().unwrap_or_default().trim_start();
    rest.strip_prefix(';')
        .unwrap_or(rest)
        .trim_start()
        .chars()
        .next()
        .is_none_or(|first| first == '#')
}

/// The value at the start of `text`, and what follows it.
fn read_value(text: &str) -> Option<(String, &str)> {
    let start = text.trim_start_matches([' ', '\t']);
    if start.starts_with(['\'', '"']) {
        let (mut value, mut after) = read_quoted(start)?;
        // The two ways in which shells put an apostrophe between quoted pieces.
        while let Some(rest) = ["\\'", "\"'\""]
            .iter()
            .find_map(|mark| after.strip_prefix(mark))
        {
            value.push('\'');
            after = rest;
            if rest.starts_with('\'')
                && let Some((piece, rest)) = read_quoted(rest)
            {
                value += &piece;
                after = rest;
            }
        }
        return Some((value, after));
    }
    let in_backticks = start
        .strip_prefix('`')
        .and_then(|quoted| quoted.split_once('`'));
    if let Some((value, after)) = in_backticks.filter(|(_, after)| ends_value(after)) {
        return Some((value.to_owned(), after));
    }
    let (line, after) = text.split_at(text.find('\n').unwrap_or(text.len()));
    let comment = line
        .find(" #")
        .or_else(|| line.find("\t#"))
        .unwrap_or(line.len());
    Some((line[..comment].trim().to_owned(), after))
}

fn read_quoted(text: &str) -> Option<(String, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        return text
            .strip_prefix('\'')?
            .split_once('\'')
            .map(|(value, after)| (value.to_owned(), after));
    };
    let mut value = String::new();
    let mut letters = quoted.chars();
    loop {
        match letters.next()? {
            '"' => return Some((value, letters.as_str())),
            '\\' => match letters.next()? {
                'n' => value.push('\n'),
                escaped @ ('"' | '\\' | '$') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            letter => value.push(letter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_forms_without_expanding_anything() {
        let text =
            "# note\nexport A=pa$$w#rd # why\n\n B = 'two\nlines' \nC=\"a\\n\\\"b\\\"\" # c\nD=\n";
        let expected = [
            ("A", "pa$$w#rd"),
            ("B", "two\nlines"),
            ("C", "a\n\"b\""),
            ("D", ""),
        ];
        assert_eq!(
            parse(text).unwrap().values,
            expected
                .map(|(name, value)| (name.into(), value.into()))
                .into()
        );
    }

    #[test]
    fn reads_the_quoting_of_shells_and_of_node() {
        for (written, value) in [
            (r"'it'\''s'", "it's"),
            (r#"'it'"'"'s' # shlex"#, "it's"),
            (r"\''a'", r"\''a'"),
            ("`two\n'lines'`", "two\n'lines'"),
            ("`open", "`open"),
            ("`a`b", "`a`b"),
            ("\"a\";", "a"),
            ("'a'#b", "a"),
        ] {
            assert_eq!(
                parse(&format!("K={written}\nL=1"))
                    .unwrap()
                    .get("K")
                    .unwrap()
                    .unwrap(),
                value
            );
        }
    }

    #[test]
    fn a_value_that_would_be_cut_is_refused_alone() {
        for written in ["'it's", "'it''s'", "'a' b", r#""{"a":"b"}""#, r#"'a'"b"#] {
            let dotenv = parse(&format!("K={written}\nL=1")).unwrap();
            assert!(
                dotenv
                    .get("K")
                    .unwrap_err()
                    .message
                    .starts_with("line 1 of .env"),
                "{written}"
            );
            assert_eq!(dotenv.get("L").unwrap().unwrap(), "1");
        }
    }

    #[test]
    fn an_error_names_the_line_and_not_its_text() {
        assert_eq!(
            parse("A=1\nhunter2\n").unwrap_err().message,
            "line 2 has no `=`"
        );
        assert_eq!(
            parse("A=\"hunter2\n").unwrap_err().message,
            "line 1 opens a quote that is not closed"
        );
    }

    #[test]
    fn a_file_saved_on_windows_gives_the_same_value() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = "\u{feff}TOKEN=abcd\r\nOTHER=x\r\n";
        for bytes in [
            text.as_bytes().to_vec(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ] {
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(read(file.path()).unwrap().values["TOKEN"], "abcd");
        }
    }
}
