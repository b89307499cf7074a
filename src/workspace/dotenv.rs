//! `.env` files. The dotenv crates expand `$NAME` in values, which would change a secret that has a `$` in it.

use std::collections::BTreeMap;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::error::{Error, Result};
use crate::{limits, text};

pub fn read(path: &Path) -> Result<BTreeMap<String, String>> {
    // A folder of this name is usually a Python environment.
    if !path.is_file() {
        return Ok(BTreeMap::new());
    }
    text::read(path, limits::FILE_BYTES)
        .and_then(|text| parse(&text))
        .map_err(|error| error.within(path.display()))
}

/// Adds variables after what the file holds. A new file is for its owner alone.
pub fn append(path: &Path, variables: &BTreeMap<String, String>) -> Result<()> {
    let _ = std::fs::File::options().write(true).create_new(true).mode(0o600).open(path);
    let mut content = text::read(path, limits::FILE_BYTES).map_err(|error| error.within(path.display()))?;
    if !content.is_empty() && !content.ends_with('\n') {
        content.push('\n');
    }
    for (name, value) in variables {
        let escaped =
            value.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$").replace('\n', "\\n");
        content += &format!("{name}=\"{escaped}\"\n");
    }
    super::edit::write_keeping_line_ends(path, &content)
}

/// Errors give a line's number and never its text, which may be a secret.
fn parse(text: &str) -> Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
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
            variables.insert(name.strip_prefix("export ").unwrap_or(name).trim().to_owned(), value);
            rest = after;
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next.trim_start());
    }
    Ok(variables)
}

/// The value at the start of `text`, and what follows it.
fn read_value(text: &str) -> Option<(String, &str)> {
    let start = text.trim_start_matches([' ', '\t']);
    if let Some(quoted) = start.strip_prefix('\'') {
        return quoted.split_once('\'').map(|(value, after)| (value.to_owned(), after));
    }
    let Some(quoted) = start.strip_prefix('"') else {
        let (line, after) = text.split_at(text.find('\n').unwrap_or(text.len()));
        let comment = line.find(" #").or_else(|| line.find("\t#")).unwrap_or(line.len());
        return Some((line[..comment].trim().to_owned(), after));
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
        let text = "# note\nexport A=pa$$w#rd # why\n\n B = 'two\nlines' \nC=\"a\\n\\\"b\\\"\" # c\nD=\n";
        let expected = [("A", "pa$$w#rd"), ("B", "two\nlines"), ("C", "a\n\"b\""), ("D", "")];
        assert_eq!(parse(text).unwrap(), expected.map(|(name, value)| (name.into(), value.into())).into());
    }

    #[test]
    fn an_error_names_the_line_and_not_its_text() {
        assert_eq!(parse("A=1\nhunter2\n").unwrap_err().message, "line 2 has no `=`");
        assert_eq!(parse("A=\"hunter2\n").unwrap_err().message, "line 1 opens a quote that is not closed");
    }
}
