//! Reads `model_options`, `prices` and `budget`.

use super::field::Field;
use super::fields;
use crate::domain::{Budget, BudgetPeriod, CONVERSATION_FIELDS, Object, Price, Word};
use crate::error::Error;

/// What Anthropic and OpenAI charge for writing to their caches, as a multiple of the price for input.
const CACHE_WRITE_FACTOR: f64 = 1.25;

pub fn read_options(parent: &Field) -> Object {
    let entries = parent.entries_of("model_options");
    for (name, field) in entries
        .iter()
        .filter(|(name, _)| CONVERSATION_FIELDS.contains(name))
    {
        field.reject(
            Error::broken(format!("`{name}` cannot be set in `model_options`")).hint("remove it"),
        );
    }
    entries
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value.node.to_json_as_typed()))
        .collect()
}

pub fn read_price(field: &Field) -> Option<Price> {
    field.allow_only(&fields::names(fields::PRICE));
    let required = |key| amount(&field.require(key, "2.50")?);
    let optional = |key| amount(&field.get(key)?);
    let input = required("input");
    let output = required("output");
    let cached_input = optional("cached_input");
    let cache_write = optional("cache_write");
    Some(Price {
        input: input?,
        output: output?,
        cached_input: cached_input.or(input)?,
        cache_write: cache_write.unwrap_or(input? * CACHE_WRITE_FACTOR),
    })
}

pub fn read_budget(settings: &Field) -> Budget {
    let Some(field) = settings.get("budget") else {
        return Budget::new();
    };
    field.allow_only(&fields::names(fields::BUDGET));
    let limit = |period: &BudgetPeriod| Some((*period, amount(&field.get(&period.to_string())?)?));
    BudgetPeriod::ALL.iter().filter_map(limit).collect()
}

fn amount(field: &Field) -> Option<f64> {
    field.parse(|text| match text.trim().parse::<f64>() {
        Ok(amount) if (0.0..1e12).contains(&amount) => Ok(amount),
        _ => Err(Error::broken(format!("`{text}` is not an amount"))
            .hint("write a plain number, such as 2.50")),
    })
}
