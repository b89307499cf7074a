//! The date and time in templates.

use std::fmt::Write;

use chrono::{DateTime, NaiveDate, NaiveTime};
use minijinja::{Error, ErrorKind};

/// `today | strftime('%A')`, for a date or an RFC 3339 time.
pub fn strftime(time: &str, format: &str) -> Result<String, Error> {
    let refuse = |why: String| Error::new(ErrorKind::InvalidOperation, why);
    let mut text = String::new();
    let written = match (
        DateTime::parse_from_rfc3339(time),
        time.parse::<NaiveDate>(),
    ) {
        (Ok(time), _) => write!(text, "{}", time.format(format)),
        (_, Ok(date)) => write!(text, "{}", date.and_time(NaiveTime::MIN).format(format)),
        _ => return Err(refuse(format!("`{time}` is not a date or a time"))),
    };
    if written.is_err() {
        return Err(refuse(format!("`{format}` is not a format for `{time}`")));
    }
    Ok(text)
}
