//! What models cost, and how much may be spent. Amounts are in whichever currency the user wrote the prices in.

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use super::{Usage, words};

/// What a model charges for a million tokens of each kind.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cached_input: f64,
    pub cache_write: f64,
}

/// The parts of a request's input tokens that the service read from its cache, and wrote to it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CacheUse {
    pub cached_tokens: u64,
    pub cache_write_tokens: u64,
}

/// The most that may be spent in each period, the shortest first. Empty when there is no limit.
pub type Budget = Vec<(BudgetPeriod, f64)>;

words! {
    pub enum BudgetPeriod {
        Day = "day",
        Month = "month",
    }
}

impl Price {
    pub const FREE: Self = Self {
        input: 0.0,
        output: 0.0,
        cached_input: 0.0,
        cache_write: 0.0,
    };

    /// The cost of one request.
    pub fn of(&self, usage: Usage, cache: CacheUse) -> f64 {
        let plain = usage
            .input_tokens
            .saturating_sub(cache.cached_tokens)
            .saturating_sub(cache.cache_write_tokens);
        let parts = [
            (plain, self.input),
            (cache.cached_tokens, self.cached_input),
            (cache.cache_write_tokens, self.cache_write),
            (usage.output_tokens, self.output),
        ];
        parts
            .iter()
            .map(|(tokens, price)| *tokens as f64 * price)
            .sum::<f64>()
            / 1e6
    }
}

impl BudgetPeriod {
    pub fn start(self, day: NaiveDate) -> NaiveDate {
        match self {
            Self::Day => day,
            Self::Month => day.with_day(1).unwrap_or(day),
        }
    }

    pub fn current_in_words(self) -> &'static str {
        match self {
            Self::Day => "today",
            Self::Month => "this month",
        }
    }
}

/// Formats an amount with cents, and with as many more places as a small amount needs to show two digits.
pub fn amount_in_words(amount: f64) -> String {
    let places = if amount > 0.0 {
        (1.0 - amount.log10().floor()).clamp(2.0, 9.0)
    } else {
        2.0
    };
    format!("{amount:.*}", places as usize)
}
