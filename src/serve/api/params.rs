//! Reads the query options that several lists share.

use crate::domain::Status;
use crate::error::{Error, Result};
use crate::limits;

/// Reads statuses with commas between them.
pub fn statuses(list: Option<&str>) -> Result<Vec<Status>> {
    let Some(list) = list else {
        return Ok(Vec::new());
    };
    list.split(',')
        .map(|word| {
            word.trim()
                .parse()
                .map_err(|error: Error| error.within("status"))
        })
        .collect()
}

/// How many records a list may hold.
pub fn list_limit(asked: Option<u32>) -> Result<u32> {
    match asked.unwrap_or(limits::LISTED_BY_DEFAULT) {
        limit @ 1..=limits::LISTED => Ok(limit),
        _ => Err(Error::usage(format!(
            "limit: it must be from 1 to {}",
            limits::LISTED
        ))),
    }
}
