//! One of a cron expression's five fields, in crontab's dialect.

use crate::error::{Error, Result};
use crate::text::parse_digits;

/// Which values one of the five fields may hold, and what errors call the field.
pub struct FieldSpec {
    label: &'static str,
    lowest: u32,
    highest: u32,
    /// The names of the values from `lowest` on.
    pub names: &'static [&'static str],
}

pub const MINUTE: FieldSpec = FieldSpec {
    label: "minute",
    lowest: 0,
    highest: 59,
    names: &[],
};
pub const HOUR: FieldSpec = FieldSpec {
    label: "hour",
    lowest: 0,
    highest: 23,
    names: &[],
};
pub const DAY: FieldSpec = FieldSpec {
    label: "day of the month",
    lowest: 1,
    highest: 31,
    names: &[],
};
#[rustfmt::skip]
pub const MONTH: FieldSpec = FieldSpec { label: "month", lowest: 1, highest: 12, names: &[
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
] };
pub const WEEKDAY: FieldSpec = FieldSpec {
    label: "day of the week",
    lowest: 0,
    highest: 7,
    names: &[
        "Sunday",
        "Monday",
        "Tuesday",
        "Wednesday",
        "Thursday",
        "Friday",
        "Saturday",
        "Sunday",
    ],
};

#[derive(Debug, Clone, Copy)]
pub struct CronField {
    /// Bit `n` is set when the field holds the value `n`.
    bits: u64,
    /// Cron's day rule and its handling of clock changes look at this, not at the values.
    pub starts_with_star: bool,
    longest_step: u32,
}

impl CronField {
    pub fn parse(text: &str, spec: &FieldSpec) -> Result<Self> {
        let items: Vec<&str> = text.split(',').collect();
        Self::of_items(&items, text.starts_with('*'), spec)
    }

    pub fn of_items(items: &[&str], starts_with_star: bool, spec: &FieldSpec) -> Result<Self> {
        let mut field = Self {
            bits: 0,
            starts_with_star,
            longest_step: 1,
        };
        for item in items {
            let (bits, step) = spec.item(item).map_err(|error| spec.explain(error))?;
            field.bits |= bits;
            field.longest_step = field.longest_step.max(step);
        }
        Ok(field)
    }

    /// A warning for a step that is longer than its field. Cron accepts `*/90` silently, and fires each hour.
    pub fn overlong_step(self, spec: &FieldSpec) -> Option<Error> {
        let step = self.longest_step;
        if step <= spec.highest - spec.lowest + 1 {
            return None;
        }
        let message = format!(
            "the step {step} is longer than the {} field, so only its first value counts",
            spec.label
        );
        Some(Error::broken(message).hint("for a fixed interval, write it like `every: 90m`"))
    }

    /// Among weekdays both 0 and 7 are Sunday. This replaces 0 with 7.
    pub fn with_one_sunday(self) -> Self {
        Self {
            bits: (self.bits | (self.bits & 1) << 7) & !1,
            ..self
        }
    }

    pub fn contains(self, value: u32) -> bool {
        self.bits >> value & 1 == 1
    }

    pub fn values(self) -> Vec<u32> {
        (0..u64::BITS)
            .filter(|value| self.contains(*value))
            .collect()
    }

    pub fn as_list(self) -> String {
        self.values()
            .iter()
            .map(u32::to_string)
            .collect::<Vec<_>>()
            .join(",")
    }
}

impl FieldSpec {
    pub fn explain(&self, error: Error) -> Error {
        error.within(format!("the {} field", self.label))
    }

    /// The values of `*`, `5`, `1-5` or either range with a `/step`, as bits, and that step.
    fn item(&self, item: &str) -> Result<(u64, u32)> {
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, Some(step)),
            None => (item, None),
        };
        let (first, last) = match (range.split_once('-'), step) {
            _ if range == "*" => (self.lowest, self.highest),
            (Some((first, last)), _) => self.range(first, last)?,
            (None, None) => self.value(range).map(|value| (value, value))?,
            (None, Some(step)) => {
                let hint = format!("write `{}-{}/{step}`", self.value(range)?, self.highest);
                return Err(Error::usage(format!("`{item}` has a step but no range")).hint(hint));
            }
        };
        let step = match step.map_or(Some(1), parse_digits) {
            Some(0) => {
                return Err(Error::usage(format!("`{item}` has a step of zero"))
                    .hint("a step is 1 or more"));
            }
            Some(step) => step,
            None => {
                return Err(Error::usage(format!(
                    "the step in `{item}` is not a number"
                )));
            }
        };
        let values = (first..=last).step_by(step as usize);
        Ok((values.fold(0, |bits, value| bits | 1 << value), step))
    }

    fn range(&self, first: &str, last: &str) -> Result<(u32, u32)> {
        match (self.value(first)?, self.value(last)?) {
            (from, to) if from <= to => Ok((from, to)),
            (from, 0) if self.label == WEEKDAY.label => Ok((from, 7)),
            (from, to) => Err(
                Error::usage(format!("`{first}-{last}` runs backwards")).hint(format!(
                    "write `{from}-{},{}-{to}`",
                    self.highest, self.lowest
                )),
            ),
        }
    }

    pub fn value(&self, text: &str) -> Result<u32> {
        let is_named =
            |name: &str| text.len() >= 3 && name.to_lowercase().starts_with(&text.to_lowercase());
        let by_name = || {
            (self.lowest..)
                .zip(self.names)
                .find(|(_, name)| is_named(name))
                .map(|(n, _)| n)
        };
        let allowed = format!("from {} to {}", self.lowest, self.highest);
        match parse_digits(text).or_else(by_name) {
            Some(value) if (self.lowest..=self.highest).contains(&value) => Ok(value),
            Some(value) => Err(Error::usage(format!("{value} is not {allowed}"))),
            None if text.is_empty() => Err(Error::usage("a value is missing")),
            None => {
                let mut message = format!("`{text}` is not a number {allowed}");
                if let Some(name) = self.names.first() {
                    message += &format!(" or a name such as {}", &name[..3]);
                }
                let mut error = Error::usage(message);
                if text.contains(['?', '#', 'L', 'W']) {
                    error = error.hint("the day of the month takes L and LW, and the day of the week forms such as fri#2 and 5L; for ? write *");
                }
                Err(error)
            }
        }
    }
}
