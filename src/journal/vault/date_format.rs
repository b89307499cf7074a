//! How a vault names its daily notes: in Moment's letters for Obsidian, and in Java's for Logseq.
//!
//! The app writes names, ordinals and weeks in its own language, which no setting in the vault gives. The notes show it.

use chrono::NaiveDate;

use super::date_field::DateField::{
    Month, Number, OfWeek, Ordinal, ShortMonth, ShortWeekday, Weekday,
};
use super::date_field::{DateField, Sample, as_the_vault_does, day_of};
use crate::domain::exclusion::composed;
use crate::error::{Error, Result};
use crate::journal::month_names;

#[derive(Debug, Clone, Hash)]
enum FormatPiece {
    Literal(char),
    Field(DateField),
    /// A token that no day alone can fill, such as a time.
    Unknown(&'static str),
}

/// Moment's tokens. The longest of each letter comes first.
#[rustfmt::skip]
const MOMENT: &[(&str, DateField)] = &[
    ("YYYY", Number("%Y")), ("YY", Number("%y")), ("Y", Number("%Y")),
    ("MMMM", Month), ("MMM", ShortMonth), ("MM", Number("%m")), ("M", Number("%-m")),
    ("DDDD", Number("%j")), ("DDD", Number("%-j")), ("Do", Ordinal), ("DD", Number("%d")), ("D", Number("%-d")),
    ("dddd", Weekday), ("ddd", ShortWeekday(3)), ("dd", ShortWeekday(2)), ("d", Number("%w")),
    ("GGGG", Number("%G")), ("GG", Number("%g")), ("WW", Number("%V")), ("W", Number("%-V")), ("E", Number("%u")),
    ("gggg", OfWeek("%G")), ("gg", OfWeek("%g")), ("ww", OfWeek("%V")), ("w", OfWeek("%-V")), ("e", OfWeek("%u")),
    ("Q", Number("%q")),
];
const MOMENT_UNKNOWN: &str = "YYYYY Mo DDDo do Wo wo Qo LLL lll LT H h k m s S a A X x Z z N y";
/// Moment's names for whole formats, as they are in English.
const MOMENT_WHOLE: [(&str, &str); 4] = [
    ("LL", "MMMM D, YYYY"),
    ("L", "MM/DD/YYYY"),
    ("ll", "MMM D, YYYY"),
    ("l", "M/D/YYYY"),
];
#[rustfmt::skip]
const JAVA: &[(&str, DateField)] = &[
    ("yyyy", Number("%Y")), ("YYYY", Number("%Y")), ("yy", Number("%y")),
    ("MMMM", Month), ("MMM", ShortMonth), ("MM", Number("%m")), ("M", Number("%-m")),
    ("do", Ordinal), ("dd", Number("%d")), ("d", Number("%-d")),
    ("EEEE", Weekday), ("EEE", ShortWeekday(3)), ("EE", ShortWeekday(3)), ("E", ShortWeekday(3)),
];
const JAVA_UNKNOWN: &str = "D H h k K m s S a w x e Z z";

#[derive(Debug, Clone, Hash)]
pub struct DateFormat {
    written: String,
    pieces: Vec<FormatPiece>,
    /// Whether it has a token such as `LL`, where even the order of the parts depends on the
    /// language.
    is_whole_local: bool,
}

impl DateFormat {
    pub fn moment(written: &str) -> Self {
        let mut format = Self::empty(written);
        let mut rest = written;
        while !rest.is_empty() {
            let whole = MOMENT_WHOLE
                .iter()
                .find(|(letters, _)| rest.starts_with(letters));
            if let Some((quoted, after)) = rest
                .strip_prefix('[')
                .and_then(|inner| inner.split_once(']'))
            {
                format
                    .pieces
                    .extend(quoted.chars().map(FormatPiece::Literal));
                rest = after;
            } else if let Some(escaped) = rest.strip_prefix('\\') {
                let token = MOMENT
                    .iter()
                    .find(|(letters, _)| escaped.starts_with(letters));
                let length =
                    token.map_or(escaped.ceil_char_boundary(1), |(letters, _)| letters.len());
                format
                    .pieces
                    .extend(escaped[..length].chars().map(FormatPiece::Literal));
                rest = &escaped[length..];
            } else if let Some((letters, english)) = whole
                && unknown_at(rest, MOMENT_UNKNOWN).is_none()
            {
                format.pieces.extend(Self::moment(english).pieces);
                format.is_whole_local = true;
                rest = &rest[letters.len()..];
            } else {
                rest = format.take(rest, MOMENT, MOMENT_UNKNOWN);
            }
        }
        format
    }

    pub fn java(written: &str) -> Self {
        let mut format = Self::empty(written);
        let mut rest = written;
        while !rest.is_empty() {
            if let Some((quoted, after)) = rest
                .strip_prefix('\'')
                .and_then(|inner| inner.split_once('\''))
            {
                format
                    .pieces
                    .extend(quoted.chars().map(FormatPiece::Literal));
                rest = after;
            } else {
                rest = format.take(rest, JAVA, JAVA_UNKNOWN);
            }
        }
        format
    }

    fn empty(written: &str) -> Self {
        Self {
            written: written.to_owned(),
            pieces: Vec::new(),
            is_whole_local: false,
        }
    }

    /// Adds the first piece of `rest`, and returns what follows it.
    fn take<'a>(
        &mut self,
        rest: &'a str,
        fields: &[(&str, DateField)],
        unknown: &'static str,
    ) -> &'a str {
        if let Some(letters) = unknown_at(rest, unknown) {
            self.pieces.push(FormatPiece::Unknown(letters));
            return &rest[letters.len()..];
        }
        if let Some((letters, field)) = fields.iter().find(|(letters, _)| rest.starts_with(letters))
        {
            self.pieces.push(FormatPiece::Field(*field));
            return &rest[letters.len()..];
        }
        let mut letters = rest.chars();
        self.pieces.extend(letters.next().map(FormatPiece::Literal));
        letters.as_str()
    }

    /// Writes the name of a day's note. `others` are the days and names of the vault's daily notes,
    /// newest first.
    pub fn write(&self, day: NaiveDate, others: &[(NaiveDate, String)]) -> Result<String> {
        let cannot = |why: String| {
            Error::usage(format!(
                "cannot name the note of {day} in the vault's format `{}`: {why}",
                self.written
            ))
            .hint("make that day's note in your app first, or set `notes_append: false`")
        };
        let mut samples = Vec::new();
        for (day, name) in others {
            let Some((words, _)) = self.words_of(name) else {
                continue;
            };
            for (field, word) in words {
                samples.push(Sample {
                    day: *day,
                    field,
                    word,
                });
            }
        }
        if self.is_whole_local
            && let Some((day, name)) = others.first()
            && self.read(name) != Some(*day)
        {
            return Err(cannot(
                "its notes are not named as that is in English".into(),
            ));
        }

        let mut name = String::new();
        for piece in &self.pieces {
            match piece {
                FormatPiece::Literal(letter) => name.push(*letter),
                FormatPiece::Unknown(letters) => {
                    return Err(cannot(format!("a day alone does not give `{letters}`")));
                }
                FormatPiece::Field(field) => {
                    name += &as_the_vault_does(*field, day, &samples).ok_or_else(|| {
                        cannot("its notes do not show how their language writes that".into())
                    })?;
                }
            }
        }
        Ok(name)
    }

    /// Reads the day from a path without its extension.
    pub fn read(&self, path: &str) -> Option<NaiveDate> {
        day_of(&self.words_of(path)?.0)
    }

    /// Whether the path fits the format, with no title after the date.
    pub fn is_whole_name(&self, path: &str) -> bool {
        self.words_of(path).is_some_and(|(_, has_title)| !has_title)
    }

    /// Applies `split` to the end of a path. A note that was moved out of its folders is recognised
    /// by its name alone.
    fn words_of(&self, path: &str) -> Option<(Vec<(DateField, String)>, bool)> {
        let path = if path.is_ascii() {
            path.to_owned()
        } else {
            composed(path)
        };
        let is_slash = |piece: &FormatPiece| matches!(piece, FormatPiece::Literal('/'));
        let last = |folders: usize| {
            path.rmatch_indices('/')
                .nth(folders)
                .map_or(&path[..], |(at, _)| &path[at + 1..])
        };
        let folders = self.pieces.iter().filter(|piece| is_slash(piece)).count();
        split(&self.pieces, last(folders))
            .or_else(|| split(self.pieces.rsplit(is_slash).next()?, last(0)))
    }
}

fn unknown_at(rest: &str, unknown: &'static str) -> Option<&'static str> {
    unknown.split(' ').find(|letters| rest.starts_with(letters))
}

/// Splits a name into each field's word, and says whether a title follows.
fn split(pieces: &[FormatPiece], mut rest: &str) -> Option<(Vec<(DateField, String)>, bool)> {
    let mut words = Vec::new();
    for (index, piece) in pieces.iter().enumerate() {
        let field = match *piece {
            FormatPiece::Literal(letter) => {
                rest = rest.strip_prefix(letter)?;
                continue;
            }
            FormatPiece::Unknown(_) => return None,
            FormatPiece::Field(field) => field,
        };
        let digits = |most| {
            rest.bytes()
                .take(most)
                .take_while(u8::is_ascii_digit)
                .count()
        };
        let mut length = match field {
            Number("%Y" | "%G") | OfWeek("%G") => Some(digits(4)).filter(|length| *length == 4)?,
            Number("%j" | "%-j") => digits(3),
            Number("%q" | "%u" | "%w") | OfWeek("%u") => digits(1),
            Number(_) | OfWeek(_) => digits(2),
            Ordinal => {
                rest.len()
                    - rest[digits(2)..]
                        .trim_start_matches(char::is_alphabetic)
                        .len()
            }
            Month | ShortMonth | Weekday | ShortWeekday(_) => month_names::length_of_name(rest),
        };
        if length == 0 {
            return None;
        }
        // Many languages end a short name or an ordinal with a dot.
        let is_dot_next = matches!(pieces.get(index + 1), Some(FormatPiece::Literal('.')));
        if matches!(field, Ordinal | ShortMonth | ShortWeekday(_))
            && rest[length..].starts_with(if is_dot_next { ".." } else { "." })
        {
            length += 1;
        }
        words.push((field, rest[..length].to_owned()));
        rest = &rest[length..];
    }
    if rest.starts_with(char::is_alphanumeric) {
        return None;
    }
    Some((words, !rest.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day() -> NaiveDate {
        NaiveDate::from_ymd_opt(2024, 5, 3).unwrap()
    }

    #[test]
    fn what_a_format_writes_it_reads() {
        for (format, name) in [
            (DateFormat::moment("DD.MM.YYYY"), "03.05.2024"),
            (DateFormat::moment("M-D-YY"), "5-3-24"),
            (
                DateFormat::moment("YYYY/MM - MMMM/gggg-[W]ww/dddd Do"),
                "2024/05 - May/2024-W18/Friday 3rd",
            ),
            (DateFormat::moment("YYYY年M月D日"), "2024年5月3日"),
            (DateFormat::moment("Y-MM-DD dd"), "2024-05-03 Fr"),
            (DateFormat::moment("LL"), "May 3, 2024"),
            (DateFormat::moment("YYYY-DDD"), "2024-124"),
            (DateFormat::moment("gggg-\\Www-e"), "2024-W18-5"),
            (DateFormat::java("EEE, dd-MM-yyyy"), "Fri, 03-05-2024"),
        ] {
            assert_eq!(format.write(day(), &[]).unwrap(), name);
            assert_eq!(
                format.read(&format!("Daily/{name} and a title")),
                Some(day()),
                "{name}"
            );
            assert_eq!(format.read("Daily/Idéas"), None);
        }
    }

    #[test]
    fn a_name_is_written_as_the_vaults_notes_show_or_not_at_all() {
        for (format, seen, wanted) in [
            ("Do MMMM YYYY", "10. März 2024", Some("3. Mai 2024")),
            (
                "YYYY-MM-DD dddd",
                "2024-03-10 Sonntag",
                Some("2024-05-03 Freitag"),
            ),
            (
                "YYYY-MM-DD dddd",
                "2024-03-10 dimanche",
                Some("2024-05-03 vendredi"),
            ),
            ("D MMMM YYYY", "10 марта 2024", Some("3 мая 2024")),
            ("YYYY-MM-DD ddd", "2024-03-08 Fr.", Some("2024-05-03 Fr.")),
            ("YYYY-MM-DD ddd", "2024-03-10 So.", None),
            (
                "YYYY-MM-DD ww-e",
                "2024-03-10 10-6",
                Some("2024-05-03 18-4"),
            ),
            ("D MMM YYYY", "10 févr. 2024", None),
        ] {
            let format = DateFormat::moment(format);
            let others = [(format.read(seen).expect(seen), seen.to_owned())];
            assert_eq!(
                format.write(day(), &others).ok().as_deref(),
                wanted,
                "{seen}"
            );
        }
        assert!(
            DateFormat::moment("YYYY-MM-DD HHmm")
                .write(day(), &[])
                .is_err()
        );
        assert!(
            DateFormat::moment("LL")
                .write(day(), &[(day(), "3. Mai 2024".into())])
                .is_err()
        );
    }
}
