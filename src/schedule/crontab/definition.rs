//! A crontab job as a tool file and a trigger file that a person would want to edit.

use super::table::CrontabJob;
use crate::clock::Zone;
use crate::domain::{Name, Template};

const LONGEST_EXTENSION: usize = 4;
const MOST_NAME_WORDS: usize = 5;
/// Programs that only start the one that does the work, and shell words that do no work.
const WRAPPERS: [&str; 23] = [
    "bash",
    "chronic",
    "command",
    "dash",
    "env",
    "exec",
    "flock",
    "ionice",
    "nice",
    "node",
    "nohup",
    "perl",
    "php",
    "python",
    "python3",
    "ruby",
    "run-parts",
    "sh",
    "sudo",
    "time",
    "timeout",
    "{",
    "(",
];
/// Commands that only prepare for the one that does the work.
const PREAMBLES: [&str; 8] = [".", "[", "[[", "cd", "export", "sleep", "source", "test"];

impl CrontabJob {
    /// A name for the job, from its comment or else from its command.
    pub fn natural_name(&self) -> Option<Name> {
        let shorten = |text: &str| {
            let name = Name::from_words(&text.to_lowercase().replace('\'', ""))?;
            let words: Vec<&str> = name.as_str().split('-').take(MOST_NAME_WORDS).collect();
            Name::from_words(&words.join(" "))
        };
        self.comment
            .as_deref()
            .and_then(shorten)
            .or_else(|| shorten(&main_words(&self.script)?))
    }

    /// The first line of both files, by which a later import knows the job again.
    pub fn origin(&self) -> String {
        format!(
            "# From the crontab line: {}\n",
            self.text.replace(|c| needs_escape(c) && c != '\t', " ")
        )
    }

    pub fn tool_file(&self, name: &Name) -> String {
        let mut variables = self.variables.clone();
        let shell = variables
            .remove("SHELL")
            .unwrap_or_else(|| "/bin/sh".into());
        let description = self
            .comment
            .clone()
            .unwrap_or_else(|| format!("Runs `{}`", self.script.trim()));
        let shell = if shell.contains([',', ':']) {
            quoted(&shell)
        } else {
            scalar(&shell)
        };
        let home = variables.get("HOME").map_or("~", String::as_str);

        let mut lines = vec![
            format!("name: {}", scalar(name.as_str())),
            format!("description: {}", scalar(&description)),
            "tags: [cron]".into(),
            "mode: command".into(),
            format!("shell: [{shell}, -c]"),
            format!("cwd: {}", literal(home)),
        ];
        if !variables.is_empty() {
            lines.push("env:".into());
            for (name, value) in &variables {
                lines.push(format!("  {}: {}", scalar(name), literal(value)));
            }
        }
        if let Some(input) = &self.input {
            lines.push(format!("stdin: {}", literal(input)));
        }
        lines.push(if self.script.contains(|c| needs_escape(c) && c != '\t') {
            format!("script: {}", quoted(&self.script))
        } else {
            format!("script: |-\n  {}", self.script)
        });
        format!("{}{}\n", self.origin(), lines.join("\n"))
    }

    /// The text of the trigger's file. `cron_zone` is the machine's zone, where the workspace has another.
    pub fn trigger_file(&self, name: &Name, cron_zone: Option<Zone>) -> String {
        let name = scalar(name.as_str());
        let zone = match self.zone.or(cron_zone) {
            Some(zone) => format!("timezone: {zone}\n"),
            None => String::new(),
        };
        format!(
            "{}name: {name}\nenabled: false\ncron: {}\n{zone}invokes: {name}\ncatch_up: none\noverlap: {}\n",
            self.origin(),
            quoted(&self.cron),
            if self.is_single { "skip" } else { "allow" }
        )
    }
}

/// The program that does the work and its subcommand: `cd /srv && nice git pull -q` gives `git pull`.
fn main_words(script: &str) -> Option<String> {
    script
        .split(['&', '|', ';'])
        .find_map(program_and_subcommand)
}

/// `None` for a simple command that does no work of its own.
fn program_and_subcommand(command: &str) -> Option<String> {
    let is_noise = |word: &str| {
        WRAPPERS.contains(&file_name(word))
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            || word.contains('=')
            || word.ends_with(".lock")
    };
    let is_subcommand = |word: &str| {
        !word.starts_with('-')
            && word
                .chars()
                .all(|c| c.is_ascii_lowercase() || "-_:".contains(c))
    };

    let words = shlex::split(command)
        .unwrap_or_else(|| command.split_whitespace().map(Into::into).collect());
    let mut words = words.iter().skip_while(|word| is_noise(word));
    let path = words.next()?;
    if PREAMBLES.contains(&path.as_str()) {
        return None;
    }
    let program = file_name(path);
    // A longer ending, as in `cron.daily`, is part of the name.
    let stem = match program.rsplit_once('.') {
        Some((stem, ending)) if ending.len() <= LONGEST_EXTENSION => stem,
        _ => program,
    };
    let subcommand = match words.next() {
        Some(word) if is_subcommand(word) => word.as_str(),
        _ => "",
    };
    Some(format!("{stem} {subcommand}"))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The YAML for a template that renders as exactly `text`.
pub fn literal(text: &str) -> String {
    // A bare `$HOME` would look like a mistake to `validate`, and cron does not expand it either.
    let text = if Template::new(text).is_plain() && !text.contains('$') {
        text.into()
    } else {
        text.replace('{', "{{ '{' }}")
    };
    scalar(&text.replace('$', "{{ '$' }}"))
}

/// `text` as a YAML scalar. It is quoted unless YAML could read it in no other way.
pub fn scalar(text: &str) -> String {
    let is_keyword =
        ["true", "false", "null", "yes", "no", "on", "off"].contains(&text.to_lowercase().as_str());
    let is_plain = text.starts_with(|c: char| c.is_alphabetic() || c == '/')
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || " /._-:,`@".contains(c))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ");
    if is_plain && !is_keyword {
        text.into()
    } else {
        quoted(text)
    }
}

fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '\n' => r"\n".into(),
        _ if needs_escape(letter) => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn needs_escape(letter: char) -> bool {
    letter.is_control()
        || matches!(
            letter,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

#[cfg(test)]
mod tests {
    use super::super::table::ParsedCrontab;

    #[test]
    fn a_name_comes_from_the_comment_or_the_working_program() {
        for (crontab, name) in [
            (
                "# Back up Jo's PostgreSQL database every night\n@daily x",
                "back-up-jos-postgresql-database",
            ),
            ("@daily cd /srv && nice -n 5 git pull -q", "git-pull"),
            (
                "@daily A=1 flock -n /tmp/a.lock /usr/bin/python3 ~/bin/sync_mail.py >/dev/null 2>&1",
                "sync-mail",
            ),
            (
                "# 备份\n@daily test -x /a || ./rotate.sh /var/log",
                "rotate",
            ),
        ] {
            assert_eq!(
                ParsedCrontab::read(crontab, None, None).jobs[0]
                    .natural_name()
                    .unwrap()
                    .as_str(),
                name
            );
        }
    }
}
