//! Finds the day in a daily note's file name.

use chrono::NaiveDate;

use super::month_names;

/// The day that a path names. `path` is relative, with `/` between its parts. Day-first and
/// month-first numbers count only where just one of the two readings is a date.
pub fn of_path(path: &str) -> Option<NaiveDate> {
    let without_extension = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    let mut parts = without_extension.rsplit('/');
    let name = parts.next()?;
    in_text(name).or_else(|| {
        // 2026/03/25.md, 2026/03-March/25 Wednesday.md, 2026-03/25.md, 2026/03-25.md
        let mut from_the_end = words(name);
        from_the_end.retain(|word| word.parse::<chrono::Weekday>().is_err());
        // A whole date in the name has been judged above.
        if from_the_end.len() > 2 {
            return None;
        }
        from_the_end.reverse();
        for folder in parts.take(2) {
            let mut folder_words = words(folder);
            folder_words.dedup_by(|a, b| month(a).is_some() && month(a) == month(b));
            from_the_end.extend(folder_words.into_iter().rev());
        }
        let [day, month, year, ..] = from_the_end[..] else {
            return None;
        };
        date(year, month, day)
    })
}

/// The first date in a name or a front matter value: `2026_03_25`, `20260325`, `Mar 25th, 2026`.
pub fn in_text(text: &str) -> Option<NaiveDate> {
    let mut words = words(text);
    // As in `22 de marzo de 2026`.
    words.retain(|word| *word != "de");
    let is_name = |word: &str| word.starts_with(char::is_alphabetic);
    let start = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
    let gap = |before: &str, after: &str| &text[start(before) + before.len()..start(after)];
    let spelled_out = words.array_windows().find_map(|&[first, second, third]| {
        if is_name(first) {
            return date(third, first, second);
        }
        if is_name(second) {
            return date(first, second, third).or_else(|| date(third, second, first));
        }
        // The numbers of `Handbook 1.22 (2023)` do not belong together.
        if gap(first, second) != gap(second, third) && (second.len(), third.len()) != (2, 2) {
            return None;
        }
        let month_first = if first == second {
            None
        } else {
            date(third, first, second)
        };
        date(first, second, third).or(date(third, second, first).xor(month_first))
    });
    spelled_out.or_else(|| {
        words
            .iter()
            .filter(|word| word.is_ascii() && matches!(word.len(), 8 | 12 | 14))
            .filter(|word| !is_name(word))
            .find_map(|word| date(&word[..4], &word[4..6], &word[6..8]))
    })
}

/// The words of a name or a line that are no part of a date or a time.
pub fn other_words(text: &str) -> Vec<&str> {
    // A month's name in another language may be an ordinary word, unless it stands beside a number.
    let has_number = text.contains(|letter: char| letter.is_ascii_digit());
    let is_of_date = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            || word.parse::<chrono::Month>().is_ok()
            || word.parse::<chrono::Weekday>().is_ok()
            || matches!(
                word,
                "T" | "W" | "am" | "pm" | "AM" | "PM" | "年" | "月" | "日"
            )
            || (has_number && month_names::is_name(word))
    };
    words(text)
        .into_iter()
        .filter(|word| !is_of_date(word))
        .collect()
}

/// Splits a text into runs of digits and runs of letters, without the `th` of `25th`.
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(char::is_alphanumeric) {
        rest = &rest[start..];
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit());
        let end = rest.find(|c: char| !c.is_alphanumeric() || c.is_ascii_digit() != is_number);
        let word;
        (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
        if !matches!(word, "st" | "nd" | "rd" | "th") {
            words.push(word);
        }
    }
    words
}

fn date(year: &str, month_word: &str, day: &str) -> Option<NaiveDate> {
    // The year comes first, since most words fail here and the names of months take time to list.
    let year = year.parse().ok()?;
    if !(1900..2200).contains(&year) || day.len() > 2 {
        return None;
    }
    NaiveDate::from_ymd_opt(year, month(month_word)?, day.parse().ok()?)
}

fn month(word: &str) -> Option<u32> {
    if word.len() <= 2
        && let Ok(number) = word.parse()
    {
        return Some(number);
    }
    month_names::month(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_names_that_note_apps_give() {
        for path in [
            "2026-03-25.md",
            "journals/2026_03_25.md",
            "Daily/2026.3.25 Wednesday.md",
            "1999/Standup 2026-03-25.md",
            "20260325.md",
            "202603251030 idea.md",
            "Wednesday, Mar 25th, 2026.md",
            "25 March 2026.md",
            "2026-Mar-25.md",
            "2026/03/25.md",
            "log/2026/03-March/25 Wed.md",
            "2026-03/25.md",
            "2026/03-25.md",
            "25.03.2026.md",
            "3-25-2026.md",
            "25. März 2026.md",
            "25 de marzo de 2026.md",
        ] {
            assert_eq!(
                of_path(path),
                NaiveDate::from_ymd_opt(2026, 3, 25),
                "{path}"
            );
        }
    }

    #[test]
    fn other_names_have_no_day() {
        for path in [
            "03-04-2026.md",
            "2026-02-31.md",
            "2026-W12.md",
            "Handbook_1.22_(2023).md",
            "Budget 2023 1.22.md",
            "2026/2026-03.md",
            "2026/03/ideas.md",
            "é.md",
        ] {
            assert_eq!(of_path(path), None, "{path}");
        }
    }
}
