//! Months side by side, with a mark beside each day.

use std::collections::BTreeMap;

use chrono::{Datelike, Months, NaiveDate};
use console::{Alignment, Style, pad_str, style};

use crate::domain::Word;
use crate::schedule::calendar::{CalendarDay, DayStatus};

const WEEKDAYS: &str = "Mo  Tu  We  Th  Fr  Sa  Su  ";
const GAP: &str = "  ";

/// Each status has its own mark, so that the calendar can be read without colour.
fn mark_of(status: DayStatus) -> (char, Style) {
    match status {
        DayStatus::Completed => ('✓', Style::new().green()),
        DayStatus::Failed => ('✗', Style::new().red().bold()),
        DayStatus::Skipped => ('-', Style::new()),
        DayStatus::Cancelled => ('/', Style::new().yellow()),
        DayStatus::Denied => ('!', Style::new().yellow()),
        DayStatus::Stale => ('~', Style::new().yellow()),
        DayStatus::Open => ('●', Style::new().cyan()),
        DayStatus::Missing => ('?', Style::new().yellow()),
    }
}

/// Draws the months that `days` cover. The days must be in order.
pub fn draw(days: &[CalendarDay], width: usize) -> String {
    let statuses: BTreeMap<NaiveDate, DayStatus> =
        days.iter().map(|day| (day.date, day.status)).collect();
    let mut firsts: Vec<NaiveDate> = days.iter().filter_map(|day| day.date.with_day(1)).collect();
    firsts.dedup();
    let months: Vec<Vec<String>> = firsts
        .into_iter()
        .map(|first| month(first, &statuses))
        .collect();
    let mut lines = Vec::new();
    for row in months.chunks(((width + GAP.len()) / (WEEKDAYS.len() + GAP.len())).max(1)) {
        for index in 0..=row.iter().map(Vec::len).max().unwrap_or(0) {
            let part = |month: &Vec<String>| {
                pad_str(
                    month.get(index).map_or("", String::as_str),
                    WEEKDAYS.len(),
                    Alignment::Left,
                    None,
                )
                .into_owned()
            };
            lines.push(
                row.iter()
                    .map(part)
                    .collect::<Vec<_>>()
                    .join(GAP)
                    .trim_end()
                    .to_owned(),
            );
        }
    }
    let legend = DayStatus::ALL.iter().filter_map(|status| {
        let count = days.iter().filter(|day| day.status == *status).count();
        let (mark, colour) = mark_of(*status);
        (count > 0).then(|| format!("{} {count} {status}", colour.apply_to(mark)))
    });
    lines.push(legend.collect::<Vec<_>>().join("   "));
    lines.join("\n")
}

fn month(first: NaiveDate, statuses: &BTreeMap<NaiveDate, DayStatus>) -> Vec<String> {
    let end = first.checked_add_months(Months::new(1));
    let mut cells = vec!["    ".to_owned(); first.weekday().num_days_from_monday() as usize];
    cells.extend(
        first
            .iter_days()
            .take_while(|date| Some(*date) != end)
            .map(|date| {
                let (mark, colour) = statuses
                    .get(&date)
                    .map_or((' ', Style::new().dim()), |status| mark_of(*status));
                format!("{} ", colour.apply_to(format!("{:2}{mark}", date.day())))
            }),
    );
    let heading = [
        style(first.format("%B %Y")).bold().to_string(),
        style(WEEKDAYS).dim().to_string(),
    ];
    heading
        .into_iter()
        .chain(cells.chunks(7).map(<[String]>::concat))
        .collect()
}
