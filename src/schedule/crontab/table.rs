//! Reads a crontab as Debian's cron does, or as a named dialect.

use std::collections::BTreeMap;

use serde::Serialize;

use super::block::{BEGIN, END};
use super::dialect::{self, CronDialect};
use crate::clock::{self, Zone};
use crate::domain::Schedule;

/// The text that is put before a line that `--take-over` retires.
pub const RETIRED: &str = "# moved to tools: ";

#[derive(Debug, Clone)]
pub struct CrontabJob {
    pub line: usize,
    pub text: String,
    /// The comment just above the job.
    pub comment: Option<String>,
    pub cron: String,
    pub zone: Option<Zone>,
    pub script: String,
    pub input: Option<String>,
    pub variables: BTreeMap<String, String>,
    /// The line had `-s`, so cron ran only one instance at a time.
    pub is_single: bool,
    pub mail_to: Option<String>,
    pub mail_from: Option<String>,
    pub warnings: Vec<String>,
}

/// A line that was not imported.
#[derive(Debug, Clone, Serialize)]
pub struct Omission {
    pub line: usize,
    pub text: String,
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct ParsedCrontab {
    pub jobs: Vec<CrontabJob>,
    pub omissions: Vec<Omission>,
}

impl ParsedCrontab {
    /// `only_user` says that lines have a user column, and whose jobs to take.
    pub fn read(text: &str, only_user: Option<&str>, dialect: Option<CronDialect>) -> Self {
        let mut table = Self::default();
        let mut variables = BTreeMap::new();
        let mut comment = None;
        let mut is_in_block = false;
        for (line, text) in (1..).zip(text.lines().map(str::trim)) {
            let above = comment.take();
            is_in_block = text.starts_with(BEGIN) || (is_in_block && !text.starts_with(END));
            let mut omit = |reason: &str| {
                table.omissions.push(Omission {
                    line,
                    text: text.into(),
                    reason: reason.into(),
                });
            };
            if text.is_empty() || text.starts_with('#') {
                comment = describing(text).map(|words| above.unwrap_or(words));
            } else if let Some((name, value)) = assignment(text) {
                if name == "MAILTO" && value.is_empty() {
                    omit("no mail is sent anyway: output is kept in history");
                }
                variables.insert(name.to_owned(), value.to_owned());
            } else {
                match job(text, &variables, only_user, dialect) {
                    Ok(job) if calls_tick(&job.script, is_in_block) => {
                        omit("it is the entry that runs tools' schedules")
                    }
                    Ok(job) => table.jobs.push(CrontabJob {
                        line,
                        comment: above,
                        ..job
                    }),
                    Err(reason) => omit(&reason),
                }
            }
        }
        table
    }
}

/// The word after the schedule on each job line: a user in a system crontab, else a program.
pub fn first_words(text: &str) -> Vec<&str> {
    text.lines()
        .map(str::trim)
        .filter(|line| !line.starts_with('#') && assignment(line).is_none())
        .filter_map(|line| split_schedule(line).1.split_whitespace().next())
        .collect()
}

fn job(
    text: &str,
    variables: &BTreeMap<String, String>,
    only_user: Option<&str>,
    dialect: Option<CronDialect>,
) -> Result<CrontabJob, String> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err("it is not UTF-8 text".into());
    }
    // Before a line, `-` keeps cronie from logging it.
    let (cron, mut command) = split_schedule(text.strip_prefix('-').unwrap_or(text));
    Schedule::parse_crontab(&cron).map_err(|error| error.message)?;
    if dialect::is_field(split_word(command).0) {
        return Err("it has more than five fields: leave out those for seconds and years".into());
    }
    if let Some(me) = only_user {
        let (user, rest) = split_word(command);
        command = rest;
        if user != me && !command.is_empty() {
            return Err(format!("it runs as {user}, and tools would run it as {me}"));
        }
    }
    let (command, is_single) = dialect::without_options(command)?;
    let (script, input) = dialect::split_input(command, dialect.unwrap_or(CronDialect::Debian));
    if script.trim().is_empty() {
        return Err("it has no command".into());
    }
    let mut variables = variables.clone();
    let mut take = |name: &str| variables.remove(name).filter(|value| !value.is_empty());
    let zone_name = take("CRON_TZ");
    let mail_to = take("MAILTO");
    let mail_from = take("MAILFROM");
    let mut zone = None;
    // Only cronie obeys CRON_TZ.
    if let Some(name) = zone_name
        && matches!(dialect, None | Some(CronDialect::Cronie))
    {
        zone = Some(clock::parse_zone(&name).map_err(|error| format!("CRON_TZ: {error}"))?);
    }
    let warnings = dialect::warnings(command, zone.is_some(), dialect);
    Ok(CrontabJob {
        line: 0,
        text: text.into(),
        comment: None,
        cron,
        zone,
        script,
        input,
        variables,
        is_single,
        mail_to,
        mail_from,
        warnings,
    })
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_once([' ', '\t'])
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

fn split_schedule(text: &str) -> (String, &str) {
    let count = if text.starts_with('@') { 1 } else { 5 };
    let mut fields = Vec::new();
    let mut rest = text;
    for _ in 0..count {
        let (field, after) = split_word(rest);
        fields.push(field);
        rest = after;
    }
    (fields.join(" ").trim_end().into(), rest)
}

/// `NAME = value`. Matching quotes keep blanks, and nothing is expanded.
fn assignment(text: &str) -> Option<(&str, &str)> {
    let (name, value) = text.split_once('=')?;
    let name = unquoted(name.trim());
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| (name, unquoted(value.trim())))
}

fn unquoted(text: &str) -> &str {
    ['"', '\'']
        .iter()
        .find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote))
        .unwrap_or(text)
}

/// A comment's words, unless it is a ruler, a column heading, a marker or a job that was switched off.
fn describing(line: &str) -> Option<String> {
    let words = line.trim_matches(|c: char| c.is_whitespace() || "#-=".contains(c));
    let columns = [
        "min", "minute", "hour", "day", "dom", "mon", "month", "weekday", "command",
    ];
    let lower = words.to_lowercase();
    let has = |name: &&str| {
        lower
            .split(|c: char| !c.is_alphabetic())
            .any(|word| word == *name)
    };
    let is_heading = has(&"dow") || columns.into_iter().filter(has).count() >= 4;
    let is_marker = [BEGIN, END, RETIRED]
        .iter()
        .any(|marker| line.starts_with(marker));
    let is_code = words.starts_with(['*', '|', '@'])
        || Schedule::parse(&split_schedule(words).0).is_ok()
        || assignment(words).is_some();
    if is_heading || is_marker || is_code || !words.contains(char::is_alphabetic) {
        return None;
    }
    Some(words.into())
}

fn calls_tick(script: &str, is_in_block: bool) -> bool {
    let words = shlex::split(script).unwrap_or_default();
    let is_tools = |word: &String| word.rsplit('/').next() == Some("tools");
    words.iter().any(|word| word == "tick") && (is_in_block || words.iter().any(is_tools))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_applies_to_the_lines_below_it() {
        let table = ParsedCrontab::read(
            "@daily a --out=x\nA = ' b '\nCRON_TZ=Asia/Tokyo\n0\t4 * * * b\nCRON_TZ=\n@daily c",
            None,
            None,
        );
        let [a, b, c] = &table.jobs[..] else {
            panic!("{table:?}")
        };
        assert!(a.variables.is_empty() && a.script == "a --out=x");
        assert_eq!(
            (b.variables["A"].as_str(), b.zone, b.cron.as_str()),
            (" b ", Zone::named("Asia/Tokyo"), "0 4 * * *")
        );
        assert_eq!(c.zone, None);
    }

    #[test]
    fn only_a_comment_that_describes_the_job_is_kept() {
        let text = "# Intro\n# m h  dom mon dow   command\n@daily a\n# 0 4 * * * old\n@daily b\n## Back up\n# to the NAS\n@daily c";
        let comments: Vec<_> = ParsedCrontab::read(text, None, None)
            .jobs
            .into_iter()
            .map(|job| job.comment)
            .collect();
        assert_eq!(comments, [None, None, Some("Back up".into())]);
    }

    #[test]
    fn a_dialect_is_converted_when_named_and_warned_of_when_not() {
        let text = "@daily echo '\\\\' 5\\% a%b\nCRON_TZ=Asia/Tokyo\n@daily zoned\n";
        let tokyo = Zone::named("Asia/Tokyo");
        for (dialect, script, zone, warnings) in [
            (None, r"echo '\' 5% a", tokyo, 4),
            (Some(CronDialect::Debian), r"echo '\' 5% a", None, 1),
            (Some(CronDialect::Cronie), r"echo '\\' 5% a", tokyo, 1),
            (Some(CronDialect::BusyBox), r"echo '\\' 5\% a%b", None, 0),
        ] {
            let jobs = ParsedCrontab::read(text, None, dialect).jobs;
            let warned: usize = jobs.iter().map(|job| job.warnings.len()).sum();
            assert_eq!(
                (jobs[0].script.as_str(), jobs[1].zone, warned),
                (script, zone, warnings),
                "{dialect:?}"
            );
        }
    }
}
