//! Lays out a named value so that nothing in it can pass for another name, or for the text round it.
//!
//! Long lines are broken and marked here. If the terminal broke them, the value's author could choose what starts a
//! row.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::yaml;

const MARGIN: &str = "  ";
/// Starts the rest of a line that was too long.
const CONTINUED: &str = "↪ ";
/// Starts a value's later lines, where its name may have scrolled away.
const GUTTER: &str = "│ ";
/// The columns kept for the margin and a mark, which some terminals draw two wide.
const RESERVED: usize = 5;
const NARROWEST: usize = 10;
/// YAML indents every item of a deep list, which can multiply its size by a hundred.
const LONGEST_AS_YAML: usize = 64 * 1024;

pub struct VerbatimField(Vec<VerbatimRow>);

struct VerbatimRow {
    text: String,
    is_continued: bool,
}

impl VerbatimField {
    pub fn new(name: &str, value: &Value, width: usize) -> Self {
        // A letter of another alphabet could make one name look like another.
        let name: String = name
            .chars()
            .map(|letter| escaped(letter, letter.is_ascii()))
            .collect();
        let json = value.to_string();
        let text = if value.is_string() || json.len() <= LONGEST_AS_YAML {
            yaml::to_string(&json!({name: value})).unwrap_or(json)
        } else {
            format!("{}: {json}", Value::from(name))
        };
        let room = width.saturating_sub(RESERVED).max(NARROWEST);
        Self(
            text.lines()
                .flat_map(|line| break_line(line, room))
                .collect(),
        )
    }

    pub fn rows(&self) -> usize {
        self.0.len()
    }

    pub fn draw(&self, with_gutter: bool) -> String {
        let mut drawn = String::new();
        for (index, VerbatimRow { text, is_continued }) in self.0.iter().enumerate() {
            let mark = if *is_continued {
                CONTINUED
            } else if index > 0 && with_gutter {
                GUTTER
            } else {
                ""
            };
            let _ = write!(
                drawn,
                "{}{MARGIN}{mark}{text}",
                if index == 0 { "" } else { "\n" }
            );
        }
        drawn
    }
}

fn break_line(line: &str, room: usize) -> Vec<VerbatimRow> {
    let mut rows = Vec::new();
    let mut used = 0;
    let mut row = VerbatimRow {
        text: String::new(),
        is_continued: false,
    };
    for letter in line.chars() {
        let shown = escaped(letter, is_visible(letter));
        // Terminals disagree on widths beyond ASCII, but none gives a letter more than two columns.
        let columns = if shown.is_ascii() { shown.len() } else { 2 };
        if used + columns > room {
            rows.push(std::mem::replace(
                &mut row,
                VerbatimRow {
                    text: String::new(),
                    is_continued: true,
                },
            ));
            used = 0;
        }
        row.text.push_str(&shown);
        used += columns;
    }
    rows.push(row);
    rows
}

fn escaped(letter: char, is_kept: bool) -> String {
    if is_kept {
        letter.into()
    } else {
        letter.escape_default().collect()
    }
}

fn is_visible(letter: char) -> bool {
    match letter {
        ' '..='~' => true,
        // Joiners, fillers and variation selectors, which Unicode counts as printable.
        '\u{34f}'
        | '\u{115f}'
        | '\u{1160}'
        | '\u{17b4}'
        | '\u{17b5}'
        | '\u{180b}'..='\u{180f}'
        | '\u{2800}'
        | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}'
        | '\u{ffa0}'
        | '\u{e0100}'..='\u{e01ef}' => false,
        // After a first letter, `escape_debug` leaves accents alone and escapes only what is not printable.
        _ => format!("a{letter}").escape_debug().count() == 2,
    }
}
