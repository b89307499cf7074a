//! The flags with which notes, cards and chats are narrowed to some days.

use chrono::NaiveDate;

use crate::cli::CliContext;
use crate::cli::ui::out;
use crate::domain::date;
use crate::error::{Error, Result};
use crate::journal::ListRange;

/// How many rows a terminal gets, unless `--limit` says otherwise. A pipe gets them all.
const SCREENFUL: u32 = 30;

#[derive(clap::Args)]
pub struct PeriodArgs {
    /// Only this day: 2026-03-25, yesterday, -3d
    #[arg(long, value_name = "DAY", allow_hyphen_values = true, conflicts_with_all = ["from", "to"])]
    date: Option<String>,
    /// The first day
    #[arg(long, alias = "since", value_name = "DAY", allow_hyphen_values = true)]
    from: Option<String>,
    /// The last day
    #[arg(long, value_name = "DAY", allow_hyphen_values = true)]
    to: Option<String>,
    /// The most to list; 0 for all [default: a screenful on a terminal, else all]
    #[arg(short = 'n', long)]
    limit: Option<u32>,
}

impl PeriodArgs {
    pub fn resolve(&self, context: &CliContext) -> Result<ListRange> {
        let today = context.session()?.workspace.today();
        let only = day("--date", self.date.as_deref(), today)?;
        let from = only.or(day("--from", self.from.as_deref(), today)?);
        let to = only.or(day("--to", self.to.as_deref(), today)?);
        if let (Some(from), Some(to)) = (from, to)
            && from > to
        {
            return Err(Error::usage(format!("--from {from} is after --to {to}")));
        }
        let screenful = (!context.json() && out::is_terminal()).then_some(SCREENFUL);
        Ok(ListRange {
            from,
            to,
            limit: self.limit.or(screenful).filter(|limit| *limit > 0),
        })
    }

    /// Gives a hint if the list may have been cut although the user set no limit.
    pub fn hint_if_cut(&self, listed: usize) {
        if self.limit.is_none() && out::is_terminal() && listed == SCREENFUL as usize {
            out::hint(&format!(
                "these are the newest {SCREENFUL}; `--limit 0` lists all"
            ));
        }
    }
}

/// Parses the value of a date flag, if it was given.
pub fn day(flag: &str, text: Option<&str>, today: NaiveDate) -> Result<Option<NaiveDate>> {
    match text {
        Some(text) => Ok(Some(
            date::parse(text, today).map_err(|error| error.within(flag))?,
        )),
        None => Ok(None),
    }
}
