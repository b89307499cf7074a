//! The size of a filter's result, for the filters that could fill the memory in one call.

use std::borrow::Cow;

use minijinja::{Error, Value};

use super::size::ValueSize;

/// Estimates the size of a filter's result. It is zero for a malformed call, which the filter itself refuses.
pub fn of_filter(name: &str, arguments: &[Value]) -> Result<ValueSize, Error> {
    let argument = |index: usize, keyword: &str| {
        let named = || {
            arguments
                .last()
                .filter(|last| last.is_kwargs())?
                .get_attr(keyword)
                .ok()
        };
        let given = arguments
            .get(index)
            .filter(|value| !value.is_kwargs() && !value.is_none());
        given.cloned().or_else(named).unwrap_or_default()
    };
    let number = |index, keyword| argument(index, keyword).as_usize();
    let input = argument(0, "");
    let letters = || ValueSize::list(input.as_str().map_or(0, |text| text.chars().count()));
    Ok(match name {
        "join" => ValueSize::text(
            input
                .len()
                .unwrap_or(0)
                .saturating_mul(text(&argument(1, "d")).len()),
        ),
        "replace" => {
            let most = number(3, "count").unwrap_or(usize::MAX);
            let matches = text(&input)
                .matches(&*text(&argument(1, "")))
                .take(most)
                .count();
            ValueSize::text(matches.saturating_mul(text(&argument(2, "")).len()))
        }
        "indent" => ValueSize::text(
            text(&input)
                .lines()
                .count()
                .max(1)
                .saturating_mul(number(1, "width").unwrap_or(4)),
        ),
        "format" => formatted(&text(&input), arguments)?,
        "tojson" => ValueSize::indented(&input, number(1, "indent").unwrap_or(1))?,
        "pprint" => ValueSize::indented(&input, 4)?,
        "lines" => ValueSize::list(text(&input).lines().count()),
        "split" => {
            let most = number(2, "").unwrap_or(usize::MAX);
            ValueSize::list(match argument(1, "").as_str() {
                Some(separator) => text(&input).split(separator).take(most).count(),
                None => text(&input).split_whitespace().take(most).count(),
            })
        }
        "batch" if arguments.len() < 3 => letters(),
        "batch" | "slice" => letters().plus(ValueSize::list(number(1, "").unwrap_or(0))),
        "list" | "sort" | "unique" | "groupby" | "map" | "select" | "reject" | "selectattr"
        | "rejectattr" | "pick" => letters(),
        _ => ValueSize::default(),
    })
}

fn text(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

/// The size of a `format`: each argument once, each `%(name)s` again, and every width and precision.
fn formatted(format: &str, arguments: &[Value]) -> Result<ValueSize, Error> {
    let mut size = ValueSize::default();
    for argument in arguments {
        size = size.plus(ValueSize::of(argument)?);
    }
    for mut field in format.replace("%%", "").split('%').skip(1) {
        if let Some((name, rest)) = field
            .strip_prefix('(')
            .and_then(|field| field.split_once(')'))
        {
            let named = arguments
                .get(1)
                .and_then(|map| map.get_attr(name).ok())
                .unwrap_or_default();
            size = size.plus(ValueSize::of(&named)?);
            field = rest;
        }
        let numbers = field.split(char::is_alphabetic).next().unwrap_or_default();
        for digits in numbers.split(|letter: char| !letter.is_ascii_digit()) {
            size = size.plus(ValueSize {
                values: 0,
                bytes: digits.parse().unwrap_or(0),
            });
        }
        size.check()?;
    }
    Ok(size)
}
