//! Reads `timeout` and `retry`, which both tools and inline steps have.

use super::field::Field;
use super::fields;
use crate::domain::{Retry, Span};
use crate::error::Error;

/// Reads a `timeout`. Returns `None` for no limit.
pub fn read_timeout(field: &Field) -> Option<Span> {
    if field
        .node
        .text()
        .is_some_and(|text| text.eq_ignore_ascii_case("none"))
    {
        return None;
    }
    field.parse(|text| match text.parse::<Span>()? {
        span if span.duration().is_zero() => {
            Err(Error::broken("no run fits in no time").hint("write `none` for no limit"))
        }
        span => Ok(span),
    })
}

/// Reads a `retry`, where `retry: 3` is short for three attempts.
pub fn read_retry(field: &Field) -> Option<Retry> {
    let attempts = field.short_for("attempts", fields::RETRY, "3")?;
    Some(Retry {
        delay: field.parsed_of("delay").unwrap_or(Span::seconds(1)),
        max_delay: field.parsed_of("max_delay"),
        exit_codes: field.list_of("exit_codes", |code| code.number(0..=255)),
        attempts: attempts.number(1..=1000)?,
    })
}
