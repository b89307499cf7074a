//! A point in the past, as flags such as `--since` take it.

use crate::clock::{self, Clock, Timestamp, Zone};
use crate::domain::{Span, date};
use crate::error::{Error, Result};

/// A day (its start), a length of time before now, or an RFC 3339 time.
pub fn parse(flag: &str, text: &str, zone: Zone, clock: Clock) -> Result<Timestamp> {
    let ago = text
        .parse::<Span>()
        .ok()
        .filter(|_| text.contains(char::is_alphabetic));
    if let Some(time) = ago
        .map(|span| clock.now() - span.delta())
        .or_else(|| clock::parse_timestamp(text).ok())
    {
        return Ok(time);
    }
    let explain = |error: Error| {
        error
            .within(flag)
            .hint("write a date such as 2026-03-25 or yesterday, or an age such as 2h or 7d")
    };
    Ok(clock::start_of_day(
        date::parse(text, clock.today(zone)).map_err(explain)?,
        zone,
    ))
}
