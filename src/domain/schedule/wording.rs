//! A schedule in words. They come from the values, so they say what it does, however it was written.

use super::expression::CronExpression;
use super::field::{MONTH, WEEKDAY};
use super::month_day::MonthDay;

/// More times of day than this are easier to read as minutes and hours.
const MOST_TIMES_LISTED: usize = 6;

impl CronExpression {
    pub fn in_words(&self) -> String {
        let minutes = self.minutes.values();
        let hours = self.hours.values();
        let is_listed = minutes.len() * hours.len() <= MOST_TIMES_LISTED;
        let mut words = if is_listed {
            listed_times(&minutes, &hours)
        } else {
            repeating_time(&minutes, &hours)
        };

        if let Some(days) = self.days_in_words() {
            words += &format!(" {days}");
        } else if is_listed {
            words += " every day";
        }

        let months = self.months.values();
        if months.len() < 12 {
            let names = ranges(&months, |month| MONTH.names[month as usize - 1].into());
            words += &format!(" in {names}");
        }
        words
    }

    /// `None` when the expression fires on every day.
    fn days_in_words(&self) -> Option<String> {
        match (self.month_days_in_words(), self.weekdays_in_words()) {
            (Some(days), Some(weekdays)) if self.needs_both_days() => {
                Some(format!("on {days} if it falls on {weekdays}"))
            }
            (Some(days), Some(weekdays)) => Some(format!("on {days} and also on {weekdays}")),
            (Some(days), None) | (None, Some(days)) if self.needs_both_days() => {
                Some(format!("on {days}"))
            }
            _ => None,
        }
    }

    fn month_days_in_words(&self) -> Option<String> {
        let days = self.days.values();
        if days.len() == 31 {
            return None;
        }
        let is_every = |step: u32| days.iter().copied().eq((1..=31).step_by(step as usize));
        let plain = match days[..] {
            [] => String::new(),
            [1, second, ..] if second > 2 && days.len() > 4 && is_every(second - 1) => {
                format!(
                    "every {} day of the month from the 1st",
                    ordinal(second - 1)
                )
            }
            _ => format!("the {}", ranges(&days, ordinal)),
        };
        Some(with_placed(plain, &self.placed_days))
    }

    fn weekdays_in_words(&self) -> Option<String> {
        let weekdays = self.weekdays.values();
        if weekdays.len() == 7 {
            return None;
        }
        let plain = ranges(&weekdays, |day| WEEKDAY.names[day as usize].into());
        Some(with_placed(plain, &self.placed_weekdays))
    }
}

fn with_placed(plain: String, placed: &[MonthDay]) -> String {
    let mut phrases = vec![plain];
    phrases.extend(placed.iter().map(|day| day.in_words()));
    phrases.retain(|phrase| !phrase.is_empty());
    joined(phrases)
}

fn listed_times(minutes: &[u32], hours: &[u32]) -> String {
    let mut times = Vec::new();
    for hour in hours {
        for minute in minutes {
            times.push(format!("{hour:02}:{minute:02}"));
        }
    }
    format!("at {}", joined(times))
}

fn repeating_time(minutes: &[u32], hours: &[u32]) -> String {
    let past = || format!("at {}", ranges(minutes, |minute| format!(":{minute:02}")));
    let every = match even_step(minutes, 60) {
        Some(1) => Some("every minute".to_owned()),
        step => step.map(|step| format!("every {step} minutes")),
    };
    let is_one_stretch = hours.windows(2).all(|pair| pair[1] == pair[0] + 1);
    let first = hours[0];
    let last = hours[hours.len() - 1];
    let stretch = format!(
        "from {first:02}:{:02} to {last:02}:{:02}",
        minutes[0],
        minutes[minutes.len() - 1]
    );
    match (every, even_step(hours, 24)) {
        (Some(every), Some(1)) => every,
        (None, Some(1)) if minutes == [0] => "every hour".into(),
        (None, Some(1)) => format!("every hour {}", past()),
        (None, Some(step)) => format!("every {step} hours {}", past()),
        (Some(every), _) if is_one_stretch => format!("{every} {stretch}"),
        (None, _) if is_one_stretch && minutes.len() == 1 => format!("every hour {stretch}"),
        (every, _) => {
            let noun = if hours.len() == 1 { "hour" } else { "hours" };
            format!(
                "{} in {noun} {}",
                every.unwrap_or_else(past),
                ranges(hours, |hour| format!("{hour:02}"))
            )
        }
    }
}

/// The gap between values that start at zero and stay evenly apart as the cycle repeats.
fn even_step(values: &[u32], cycle: u32) -> Option<u32> {
    let step = *values.get(1)?;
    (cycle.is_multiple_of(step) && values.iter().copied().eq((0..cycle).step_by(step as usize)))
        .then_some(step)
}

/// Lists values in words, with three or more in a row as "first to last".
fn ranges(values: &[u32], word: impl Fn(u32) -> String) -> String {
    let phrases = values
        .chunk_by(|a, b| a + 1 == *b)
        .flat_map(|stretch| match stretch {
            [first, _, .., last] => vec![format!("{} to {}", word(*first), word(*last))],
            few => few.iter().copied().map(&word).collect(),
        });
    joined(phrases.collect())
}

fn joined(mut phrases: Vec<String>) -> String {
    let last = phrases.pop().unwrap_or_default();
    if phrases.is_empty() {
        last
    } else {
        format!("{} and {last}", phrases.join(", "))
    }
}

fn ordinal(day: u32) -> String {
    let suffix = match day {
        1 | 21 | 31 => "st",
        2 | 22 => "nd",
        3 | 23 => "rd",
        _ => "th",
    };
    format!("{day}{suffix}")
}
