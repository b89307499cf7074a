//! The crontab line that calls `tick`.

use crate::error::{Error, Result};

/// Debian's cron refuses a longer command.
pub const LONGEST_COMMAND: usize = 998;

pub enum VariableValue {
    Text(String),
    /// The content of this file, for a value that is too long for a crontab line.
    ContentOf(String),
}

/// The command of the entry. Variables go before the program, because a line of their own would change other people's
/// jobs.
pub fn command(variables: &[(String, VariableValue)], program: &str, root: &str) -> Result<String> {
    let mut words = Vec::new();
    for (name, setting) in variables {
        words.push(match setting {
            VariableValue::Text(text) => format!("{name}={}", quote(text)?),
            VariableValue::ContentOf(file) => format!("{name}=\"$(cat {})\"", quote(file)?),
        });
    }
    words.extend([quote(program)?, "-C".into(), quote(root)?, "tick".into()]);
    Ok(words.join(" "))
}

/// Quotes `text` as one word for cron and then the shell. Crons disagree about `\\`, so a backslash is spelt in octal.
fn quote(text: &str) -> Result<String> {
    if text.contains(['\n', '\r']) {
        return Err(Error::usage(format!(
            "{text:?} has a line break, which a crontab cannot hold"
        )));
    }
    if !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "/._-:+,@".contains(c))
    {
        return Ok(text.into());
    }
    let inside = text
        .replace('\'', r#"'"'"'"#)
        .replace('\\', r#"'"$(printf '\134')"'"#)
        .replace('%', r"\%");
    Ok(format!("'{inside}'"))
}

#[cfg(test)]
mod tests {
    use super::super::dialect::{CronDialect, split_input};
    use super::*;

    #[test]
    fn a_word_survives_cron_and_the_shell() {
        for word in [
            "/plain",
            "",
            "it's 100% mine",
            r"a\%b\\c\",
            "$(touch x) `y` \"z\" ~ #",
        ] {
            let (script, input) = split_input(
                &format!("printf \\%s {}", quote(word).unwrap()),
                CronDialect::Debian,
            );
            assert_eq!(input, None);
            let output = crate::process::helper("sh")
                .args(["-c", &script])
                .output()
                .unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), word);
        }
        assert!(quote("two\nlines").is_err());
    }
}
