//! JSON from outside into a `Value`, which can take a hundred times the memory of its text.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::limits;

/// `not_json` words the error for text that is malformed rather than too large.
pub fn parse(text: &str, not_json: impl FnOnce(serde_json::Error) -> Error) -> Result<Value> {
    Budget::default().parse(text.as_bytes())?.map_err(not_json)
}

/// Counts the values of several texts that end up in one result.
#[derive(Default)]
pub struct Budget(Cell<usize>);

impl Budget {
    pub fn spend(&self, values: usize) -> Result<()> {
        self.0.set(self.0.get() + values);
        if self.0.get() <= limits::JSON_VALUES {
            return Ok(());
        }
        Err(Error::failed(format!("the JSON holds more than the limit of {} values", limits::JSON_VALUES)))
    }

    /// The inner error is for malformed text, which costs nothing.
    pub fn parse(&self, text: &[u8]) -> Result<serde_json::Result<Value>> {
        let (spent, mut reader) = (self.0.get(), serde_json::Deserializer::from_slice(text));
        let parsed = self.deserialize(&mut reader).and_then(|value| reader.end().map(|()| value));
        self.spend(0)?;
        Ok(parsed.inspect_err(|_| self.0.set(spent)))
    }
}

impl<'de> DeserializeSeed<'de> for &Budget {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(1).map_err(de::Error::custom)?;
        deserializer.deserialize_any(self)
    }
}

/// Lists and maps get no spare room, which would be most of a small one.
impl<'de> Visitor<'de> for &Budget {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.reserve_exact(usize::from(items.is_empty()));
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = access.next_key::<String>()? {
            self.spend(1).map_err(de::Error::custom)?;
            entries.push((key, access.next_value_seed(self)?));
        }
        // A copy of a map has room for three entries, however few it holds.
        if let length @ 1..3 = entries.len() {
            self.spend(3 - length).map_err(de::Error::custom)?;
        }
        Ok(Value::Object(entries.into_iter().collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_what_serde_json_reads() {
        let deep = "[".repeat(limits::JSON_NESTING + 1) + &"]".repeat(limits::JSON_NESTING + 1);
        let mixed =
            r#" {"b": [1, -2, 1.5, 1e30, 18446744073709551615], "a": {"é\n": null}, "b": [true, {}]} "#;
        for text in [mixed, "\"\\ud83d\"", "[1,]", "1 2", "", &deep, &deep[1..deep.len() - 1]] {
            let ours = parse(text, |cause| Error::failed(cause.to_string()));
            assert_eq!(
                ours.map(|value| value.to_string()).map_err(|error| error.message),
                text.parse::<Value>().map(|value| value.to_string()).map_err(|cause| cause.to_string())
            );
        }
    }
}
