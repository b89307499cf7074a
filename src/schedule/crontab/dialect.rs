//! The ways in which implementations of cron read a line differently.

use crate::domain::words;

words! {
    pub enum CronDialect {
        Debian = "debian",
        Cronie = "cronie",
        BusyBox = "busybox",
    }
}

/// The first bare `%` ends the command. What follows is its input, where each bare `%` is a line break.
pub fn split_input(command: &str, dialect: CronDialect) -> (String, Option<String>) {
    if dialect == CronDialect::BusyBox {
        return (command.to_owned(), None);
    }
    let mut parts = vec![String::new()];
    let mut letters = command.chars().peekable();
    while let Some(letter) = letters.next() {
        let halves_backslashes = parts.len() == 1 && dialect == CronDialect::Debian;
        let Some(part) = parts.last_mut() else { break };
        match letter {
            '\\' => match letters.next_if(|next| matches!(next, '%' | '\\')) {
                Some('\\') if !halves_backslashes => part.push_str(r"\\"),
                escaped => part.push(escaped.unwrap_or(letter)),
            },
            '%' => parts.push(String::new()),
            _ => part.push(letter),
        }
    }
    let script = parts.remove(0);
    let mut input = parts.join("\n");
    if input.is_empty() {
        return (script, None);
    }
    if !input.ends_with('\n') {
        input.push('\n');
    }
    (script, Some(input))
}

/// What a person should look at in a job. With no `dialect`, that includes everything that another cron would read
/// otherwise.
pub fn warnings(command: &str, has_zone: bool, dialect: Option<CronDialect>) -> Vec<String> {
    let (script, input) = split_input(command, dialect.unwrap_or(CronDialect::Debian));
    let mut warnings = Vec::new();
    if input.is_some() {
        let other = if dialect.is_none() {
            ". BusyBox does not cut there: for it, add --dialect busybox"
        } else {
            ""
        };
        warnings.push(format!(
            "a bare % ends the command after `{script}`, and the rest is its standard input{other}"
        ));
    }
    if dialect.is_some() {
        return warnings;
    }

    let differences = [
        (
            split_input(command, CronDialect::Cronie).0 != script,
            r"`\\` became `\`, as under Debian's cron. cronie and BusyBox keep both",
        ),
        (
            command.contains(r"\%"),
            r"`\%` became `%`. BusyBox leaves the backslash to the shell",
        ),
        (
            has_zone,
            "CRON_TZ became its timezone, as under cronie. Debian's cron and BusyBox ignore it, and ran the job by the machine's clock",
        ),
    ];
    for (applies, words) in differences {
        if applies {
            warnings.push(format!("{words}: say which you have with --dialect"));
        }
    }
    warnings
}

/// Takes off the options that cronie and the BSDs allow before a command: `-n` and `-q` are about mail and the
/// system's log, and `-s` lets one run go at a time, which is the second result.
pub fn without_options(mut command: &str) -> Result<(&str, bool), String> {
    let mut is_single = false;
    loop {
        let (word, rest) = command.split_once([' ', '\t']).unwrap_or((command, ""));
        match word.strip_prefix('-') {
            Some(letters)
                if !letters.is_empty() && letters.chars().all(|letter| "nqs".contains(letter)) =>
            {
                command = rest.trim_start();
                is_single |= letters.contains('s');
            }
            None if !word.starts_with('@') => return Ok((command, is_single)),
            _ => {
                return Err(format!(
                    "`{word}` is an option of another cron, which tools has nothing for"
                ));
            }
        }
    }
}

/// Whether a command's first word is rather a sixth field, as in the schedules of Quartz and Spring.
pub fn is_field(word: &str) -> bool {
    let is_day = |part: &str| {
        ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]
            .iter()
            .any(|day| part.eq_ignore_ascii_case(day))
    };
    let is_value = |part: &str| {
        !part.is_empty()
            && part
                .chars()
                .all(|c| c.is_ascii_digit() || "*?L".contains(c))
    };
    word.split([',', '-', '/', '#'])
        .all(|part| is_value(part) || is_day(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percent_signs_mean_what_they_mean_to_cron() {
        for (command, script, input) in [
            (r"date +\%F a#b", "date +%F a#b", None),
            (
                r"mail joe%Hi,%%100\% \n",
                "mail joe",
                Some("Hi,\n\n100% \\n\n"),
            ),
            (r"echo '\\' \n%a%", r"echo '\' \n", Some("a\n")),
            ("cat%", "cat", None),
        ] {
            assert_eq!(
                split_input(command, CronDialect::Debian),
                (script.into(), input.map(Into::into))
            );
        }
    }
}
