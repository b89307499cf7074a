//! CSV with the quoting of RFC 4180, that is safe to open in a spreadsheet.

use serde_json::Value;

use crate::domain::plain_text;

/// The characters that start a formula, with the full-width forms that spreadsheets in East Asian languages also
/// accept.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn write_row<'a>(csv: &mut String, cells: impl IntoIterator<Item = &'a Value>) {
    let row = cells.into_iter().map(field).collect::<Vec<_>>().join(",");
    // CSV readers skip a blank line, so a row of one empty cell is quoted.
    csv.push_str(if row.is_empty() { "\"\"" } else { &row });
    csv.push('\n');
}

fn field(cell: &Value) -> String {
    let text = match cell {
        Value::Null => String::new(),
        Value::String(text) if is_like_formula(text) => format!("'{text}"),
        other => plain_text(other),
    };
    // Where the comma is the decimal sign, a spreadsheet starts a new cell at a bare semicolon.
    if text.contains([',', ';', '"', '\t', '\r', '\n']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

fn is_like_formula(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_negative_number = text
        .strip_prefix('-')
        .is_some_and(|rest| rest.splitn(2, '.').all(is_digits));
    text.starts_with(['\t', '\r'])
        || (text.trim_start().starts_with(FORMULA_STARTS) && !is_negative_number)
}
