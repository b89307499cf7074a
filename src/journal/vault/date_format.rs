//! How a vault names its daily notes: in Moment's letters for Obsidian, and in Java's for Logseq.

use chrono::{Datelike, Days, Month, NaiveDate};

#[derive(Debug, Clone, Hash)]
enum Piece {
    Literal(char),
    /// As `strftime` writes it, or one of `%o` (25th), `%L` and `%l` (the week from Sunday, and its year).
    Field(&'static str),
}

/// The longest of each letter comes first.
const MOMENT: &str = "YYYY=%Y YY=%y MMMM=%B MMM=%b MM=%m M=%-m DDDD=%j Do=%o DD=%d D=%-d dddd=%A ddd=%a \
                      GGGG=%G WW=%V W=%-V gggg=%l ww=%L w=%-L Q=%q E=%u d=%w";
const JAVA: &str =
    "yyyy=%Y YYYY=%Y yy=%y MMMM=%B MMM=%b MM=%m M=%-m do=%o dd=%d d=%-d EEEE=%A EEE=%a EE=%a E=%a";

#[derive(Debug, Clone, Hash)]
pub struct DateFormat(Vec<Piece>);

impl DateFormat {
    pub fn moment(written: &str) -> Self {
        Self::new(written, MOMENT, ['[', ']'])
    }

    pub fn java(written: &str) -> Self {
        Self::new(written, JAVA, ['\'', '\''])
    }

    fn new(mut rest: &str, fields: &'static str, [open, close]: [char; 2]) -> Self {
        let mut pieces = Vec::new();
        while let Some(first) = rest.chars().next() {
            let mut fields = fields
                .split_whitespace()
                .filter_map(|field| field.split_once('='));
            if let Some((quoted, after)) = rest
                .strip_prefix(open)
                .and_then(|inner| inner.split_once(close))
            {
                pieces.extend(quoted.chars().map(Piece::Literal));
                rest = after;
            } else if let Some((letters, field)) =
                fields.find(|(letters, _)| rest.starts_with(letters))
            {
                pieces.push(Piece::Field(field));
                rest = &rest[letters.len()..];
            } else {
                pieces.push(Piece::Literal(first));
                rest = &rest[first.len_utf8()..];
            }
        }
        Self(pieces)
    }

    pub fn write(&self, day: NaiveDate) -> String {
        // Such a week belongs to the year in which it ends.
        let saturday = day + Days::new(6 - u64::from(day.weekday().num_days_from_sunday()));
        let write = |piece: &Piece| match *piece {
            Piece::Literal(letter) => letter.to_string(),
            Piece::Field("%o") => match day.day() {
                day @ (1 | 21 | 31) => format!("{day}st"),
                day @ (2 | 22) => format!("{day}nd"),
                day @ (3 | 23) => format!("{day}rd"),
                day => format!("{day}th"),
            },
            Piece::Field("%l") => saturday.year().to_string(),
            Piece::Field("%L") => format!("{:02}", saturday.ordinal0() / 7 + 1),
            Piece::Field("%-L") => (saturday.ordinal0() / 7 + 1).to_string(),
            Piece::Field(field) => day.format(field).to_string(),
        };
        self.0.iter().map(write).collect()
    }

    /// The day of a path without its extension. A note that was moved out of its folders is known by its name.
    pub fn read(&self, path: &str) -> Option<NaiveDate> {
        let is_slash = |piece: &Piece| matches!(piece, Piece::Literal('/'));
        let last = |folders: usize| {
            path.rmatch_indices('/')
                .nth(folders)
                .map_or(path, |(at, _)| &path[at + 1..])
        };
        read(
            &self.0,
            last(self.0.iter().filter(|piece| is_slash(piece)).count()),
        )
        .or_else(|| read(self.0.rsplit(is_slash).next()?, last(0)))
    }
}

/// A title may follow the date.
fn read(pieces: &[Piece], mut rest: &str) -> Option<NaiveDate> {
    let (mut year, mut month, mut day) = (None, None, None);
    for piece in pieces {
        let field = match *piece {
            Piece::Literal(letter) => {
                rest = rest.strip_prefix(letter)?;
                continue;
            }
            Piece::Field(field) => field,
        };
        let length = match field {
            "%B" | "%b" | "%A" | "%a" => rest
                .find(|letter: char| !letter.is_alphabetic())
                .unwrap_or(rest.len()),
            "%Y" | "%G" | "%l" => 4,
            "%j" => 3,
            "%q" | "%u" | "%w" => 1,
            _ => rest.bytes().take(2).take_while(u8::is_ascii_digit).count(),
        };
        let word;
        (word, rest) = rest.split_at_checked(length)?;
        match field {
            "%Y" => year = Some(word.parse().ok()?),
            "%y" => {
                year = Some(
                    word.parse::<i32>()
                        .ok()
                        .map(|year| year + if year > 68 { 1900 } else { 2000 })?,
                )
            }
            "%m" | "%-m" => month = Some(word.parse().ok()?),
            // In another language the name says nothing here, but the format may have the number too.
            "%B" | "%b" => {
                month = word
                    .parse::<Month>()
                    .map(|month| month.number_from_month())
                    .ok()
                    .or(month)
            }
            "%d" | "%-d" | "%o" => day = Some(word.parse().ok()?),
            _ => {}
        }
        if field == "%o" {
            rest = rest.trim_start_matches(char::is_alphabetic);
        }
    }
    NaiveDate::from_ymd_opt(year?, month?, day?)
        .filter(|_| !rest.starts_with(char::is_alphanumeric))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_format_writes_it_reads() {
        let day = NaiveDate::from_ymd_opt(2024, 5, 3).unwrap();
        for (format, name) in [
            (DateFormat::moment("DD.MM.YYYY"), "03.05.2024"),
            (DateFormat::moment("M-D-YY"), "5-3-24"),
            (
                DateFormat::moment("YYYY/MM - MMMM/gggg-[W]ww/dddd Do"),
                "2024/05 - May/2024-W18/Friday 3rd",
            ),
            (DateFormat::moment("YYYY年M月D日"), "2024年5月3日"),
            (DateFormat::java("EEE, dd-MM-yyyy"), "Fri, 03-05-2024"),
        ] {
            assert_eq!(format.write(day), name);
            assert_eq!(
                format.read(&format!("Daily/{name} and a title")),
                Some(day),
                "{name}"
            );
            assert_eq!(format.read("Daily/Idéas"), None);
        }
    }
}
