//! Accepts a value that plainly fits a plain schema, without starting jsonschema.
//!
//! The first use of jsonschema in a process costs as much as the rest of a run, nearly all for the meta-schema. This
//! module never refuses: whatever it is unsure of goes to jsonschema, which also words every error.

use chrono::NaiveDate;
use serde_json::Value;

pub fn surely_fits(schema: &Value, value: &Value) -> bool {
    let Value::Object(keywords) = schema else {
        return *schema == Value::Bool(true);
    };
    keywords
        .iter()
        .all(|(keyword, rule)| satisfies(schema, keyword, rule, value).unwrap_or(false))
}

/// `None` when unsure, as for a keyword that is meant for another type of value.
fn satisfies(schema: &Value, keyword: &str, rule: &Value, value: &Value) -> Option<bool> {
    let length = || Some(value.as_str()?.chars().count() as u64);
    let count = || Some(value.as_array()?.len() as u64);
    Some(match keyword {
        "title" | "description" | "default" | "examples" => true,
        "type" => rule
            .as_array()
            .map_or(std::slice::from_ref(rule), Vec::as_slice)
            .iter()
            .any(|name| is_of_type(name, value)),
        "enum" => rule.as_array()?.contains(value),
        "format" => rule == "date" && is_date(value.as_str()?),
        "minimum" => value.as_i64()? >= rule.as_i64()?,
        "maximum" => value.as_i64()? <= rule.as_i64()?,
        "minLength" => length()? >= rule.as_u64()?,
        "maxLength" => length()? <= rule.as_u64()?,
        "minItems" => count()? >= rule.as_u64()?,
        "maxItems" => count()? <= rule.as_u64()?,
        "items" => value.as_array()?.iter().all(|item| surely_fits(rule, item)),
        "required" => rule
            .as_array()?
            .iter()
            .all(|name| name.as_str().is_some_and(|name| value.get(name).is_some())),
        "properties" => value
            .as_object()?
            .iter()
            .all(|(name, entry)| rule.get(name).is_none_or(|own| surely_fits(own, entry))),
        "additionalProperties" => value.as_object()?.iter().all(|(name, entry)| {
            schema["properties"].get(name).is_some() || surely_fits(rule, entry)
        }),
        _ => return None,
    })
}

fn is_of_type(name: &Value, value: &Value) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

fn is_date(text: &str) -> bool {
    text.len() == "2026-03-25".len()
        && text
            .parse::<NaiveDate>()
            .is_ok_and(|date| date.to_string() == text)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::json;

    use super::*;

    fn any_value(rng: &mut Rng, depth: usize) -> Value {
        match rng.usize(..if depth == 0 { 5 } else { 7 }) {
            0 => rng
                .choice([
                    json!(null),
                    json!(true),
                    json!(1.0),
                    json!(1.5),
                    json!(u64::MAX),
                ])
                .unwrap(),
            1 | 2 => rng.i64(-2..4).into(),
            3 | 4 => rng
                .choice([
                    "",
                    "é",
                    "abc",
                    "2026-03-25",
                    "2026-02-30",
                    "2026-3-25",
                    "+026-03-25",
                ])
                .unwrap()
                .into(),
            5 => (0..rng.usize(..3))
                .map(|_| any_value(rng, depth - 1))
                .collect(),
            _ => (0..rng.usize(..3))
                .map(|_| {
                    (
                        rng.choice(["a", "b", "c"]).unwrap(),
                        any_value(rng, depth - 1),
                    )
                })
                .collect(),
        }
    }

    fn any_schema(rng: &mut Rng, depth: usize) -> Value {
        let types = [
            "string", "integer", "number", "boolean", "array", "object", "null",
        ];
        let keyword = |rng: &mut Rng| match rng.usize(..if depth == 0 { 7 } else { 10 }) {
            0 => ("type", json!(rng.choice(types))),
            1 => ("enum", json!([any_value(rng, 0), "abc"])),
            2 => ("format", json!(rng.choice(["date", "email"]))),
            3 => (
                rng.choice(["minimum", "maximum", "exclusiveMinimum"])
                    .unwrap(),
                json!(rng.i64(-1..3)),
            ),
            4 => (
                rng.choice(["minLength", "maxLength", "minItems", "maxItems"])
                    .unwrap(),
                json!(rng.u64(..3)),
            ),
            5 => ("required", json!([rng.choice(["a", "b"])])),
            6 => ("additionalProperties", json!(rng.bool())),
            7 => (
                rng.choice(["items", "additionalProperties", "not"])
                    .unwrap(),
                any_schema(rng, depth - 1),
            ),
            _ => (
                "properties",
                json!({"a": any_schema(rng, depth - 1), "b": any_schema(rng, depth - 1)}),
            ),
        };
        (0..rng.usize(1..3)).map(|_| keyword(rng)).collect()
    }

    #[test]
    fn it_accepts_nothing_that_jsonschema_refuses() {
        let mut rng = Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..1500 {
            let schema = any_schema(&mut rng, 2);
            let validator = super::super::compile(&schema).unwrap();
            for value in (0..30)
                .map(|_| any_value(&mut rng, 2))
                .filter(|value| surely_fits(&schema, value))
            {
                assert!(
                    validator.is_valid(super::super::View(&value)),
                    "{schema} accepted {value}"
                );
                accepted += 1;
            }
        }
        assert!(accepted > 1000, "only {accepted} values were accepted");
    }
}
