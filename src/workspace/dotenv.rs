//! `.env` files. The dotenv crates expand `$NAME` in values, which would change a secret that has a `$` in it.

use std::collections::BTreeMap;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::DOTENV_FILE;
use crate::error::{Error, Result};
use crate::{limits, text};

#[derive(Debug, Clone, Default)]
pub struct Dotenv {
    pub values: BTreeMap<String, String>,
    /// The line of each value that has more text after its closing quote. That stops only what needs the value.
    doubtful: BTreeMap<String, usize>,
}

impl Dotenv {
    pub fn get(&self, name: &str) -> Result<Option<&String>> {
        let Some(line) = self.doubtful.get(name) else {
            return Ok(self.values.get(name));
        };
        let error = Error::broken(format!(
            "line {line} of {DOTENV_FILE} has text after the closing quote of {name}"
        ));
        Err(error.hint(
            "put the whole value in double quotes, with \\\" for a quote; a comment starts with #",
        ))
    }
}

pub fn read(path: &Path) -> Result<Dotenv> {
    text::read(path, limits::FILE_BYTES)
        .and_then(|text| parse(&text))
        .map_err(|error| error.within(path.display()))
}

/// Adds variables after what the file holds. A new file is for its owner alone.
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
    super::edit::write_keeping_line_ends(path, &content)
}

/// Errors give a line's number and never its text, which may be a secret.
fn parse(text: &str) -> Result<Dotenv> {
    let mut dotenv = Dotenv::default();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let number = 1 + text[..text.len() - rest.len()].matches('\n').count();
        let refuse = |why: &str| {
            Error::broken(format!("line {number} {why}")).hint("write NAME=value, one on each line")
        };
        let line = rest.lines().next().unwrap_or(rest);
        if !line.starts_with('#') {
            let (name, _) = line.split_once('=').ok_or_else(|| refuse("has no `=`"))?;
            let (value, after) = read_value(&rest[name.len() + 1..])
                .ok_or_else(|| refuse("opens a quote that is not closed"))?;
            let name = name.strip_prefix("export ").unwrap_or(name).trim();
            match ends_value(after) {
                true => dotenv.doubtful.remove(name),
                false => dotenv.doubtful.insert(name.to_owned(), number),
            };
            dotenv.values.insert(name.to_owned(), value);
            rest = after;
        }
        rest = rest
            .split_once('\n')
            .map_or("", |(_, next)| next.trim_start());
    }
    Ok(dotenv)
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
            let (piece, rest) = read_quoted(rest)
                .filter(|_| rest.starts_with('\''))
                .unwrap_or((String::new(), rest));
            (value, after) = (format!("{value}'{piece}"), rest);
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
    let (mut value, mut letters) = (String::new(), quoted.chars());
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
}
