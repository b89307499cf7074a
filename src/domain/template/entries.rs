//! The entries of an `env`, each of which can read the ones above it.

use std::collections::BTreeSet;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{Template, Variables};
use crate::domain::{Object, plain_text};
use crate::error::Result;

/// The entries in the order in which they are evaluated. A name comes twice only where the first is read before it is
/// replaced.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct EnvEntries(Vec<(String, Template)>);

impl EnvEntries {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Template)> {
        self.0.iter().map(|(name, template)| (name, template))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(name, _)| name)
    }

    pub fn values(&self) -> impl Iterator<Item = &Template> {
        self.0.iter().map(|(_, template)| template)
    }

    pub fn contains_key(&self, name: &str) -> bool {
        self.keys().any(|key| key == name)
    }

    /// These entries, followed by those of `later`.
    pub fn then(&self, later: &Self) -> Self {
        self.0.iter().chain(&later.0).cloned().collect()
    }

    /// Replaces the template of `name` where it stands, so that the entries below read it.
    pub fn replace(&mut self, name: &str, template: Template) {
        match self.0.iter_mut().rfind(|(key, _)| key == name) {
            Some((_, old)) => *old = template,
            None => self.0.push((name.to_owned(), template)),
        }
    }

    /// Each name with its value. `None` removes the variable.
    pub fn evaluate(&self, variables: &Variables) -> Vec<(String, Result<Option<String>>)> {
        let mut values: Vec<(String, Result<Option<String>>)> = Vec::new();
        for (name, template) in &self.0 {
            let value = if reads_env(template) {
                let above = values
                    .iter()
                    .filter_map(|(name, value)| Some((name.clone(), value.clone().ok()?)));
                template.evaluate(&variables.with_env_variables(above))
            } else {
                template.evaluate(variables)
            };
            let text = value.map(|value| match value {
                Value::Null => None,
                value => Some(plain_text(&value)),
            });
            values.push((name.clone(), text));
        }
        values
    }
}

fn reads_env(template: &Template) -> bool {
    !template.is_plain() && template.source().contains("env")
}

/// Whether the template may read `env.NAME`. This goes by the text, so it can say yes wrongly.
fn may_read(template: &Template, name: &str) -> bool {
    let source = template.source();
    reads_env(template) && (source.contains(&format!("env.{name}")) || source.contains("env["))
}

/// Drops the entries that are replaced unread. If no entry reads another, they are sorted by name, so that the written
/// order does not affect a definition's digest.
impl FromIterator<(String, Template)> for EnvEntries {
    fn from_iter<T: IntoIterator<Item = (String, Template)>>(written: T) -> Self {
        let written: Vec<(String, Template)> = written.into_iter().collect();
        let mut kept = Vec::new();
        let mut later_names = BTreeSet::new();
        let mut later_readers: Vec<&Template> = Vec::new();
        let mut has_order = false;
        for (name, template) in written.iter().rev() {
            let is_read = later_readers.iter().any(|reader| may_read(reader, name));
            if !later_names.insert(name) && !is_read {
                continue;
            }
            has_order |= is_read;
            if reads_env(template) {
                later_readers.push(template);
                has_order |= later_names
                    .iter()
                    .any(|later| *later < name && may_read(template, later));
            }
            kept.push((name.clone(), template.clone()));
        }
        kept.reverse();
        if !has_order {
            kept.sort_by(|a, b| a.0.cmp(&b.0));
        }
        Self(kept)
    }
}

/// The entries are stored as a map, or as a list of maps if a name comes twice.
impl Serialize for EnvEntries {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut maps = vec![Object::new()];
        for (name, template) in &self.0 {
            if maps[maps.len() - 1].contains_key(name) {
                maps.push(Object::new());
            }
            let last = maps.len() - 1;
            maps[last].insert(name.clone(), template.source().into());
        }
        match &maps[..] {
            [only] => only.serialize(serializer),
            _ => maps.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for EnvEntries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let maps = match Value::deserialize(deserializer)? {
            Value::Array(maps) => maps,
            map => vec![map],
        };
        let mut entries = Vec::new();
        for map in maps {
            for (name, template) in Object::deserialize(map).map_err(D::Error::custom)? {
                let template = Template::deserialize(template).map_err(D::Error::custom)?;
                entries.push((name, template));
            }
        }
        Ok(Self(entries))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stored(written: &[(&str, &str)]) -> String {
        let entry = |(name, text): &(&str, &str)| (name.to_string(), Template::new(*text));
        let entries: EnvEntries = written.iter().map(entry).collect();
        let read_back: EnvEntries = serde_json::from_value(json!(entries)).unwrap();
        assert_eq!(read_back, entries);
        json!(entries).to_string()
    }

    #[test]
    fn the_written_order_is_kept_only_where_it_matters() {
        assert_eq!(
            stored(&[("B", "{{ env.B }}"), ("A", "1"), ("A", "2")]),
            r#"{"A":"2","B":"{{ env.B }}"}"#
        );
        assert_eq!(
            stored(&[("B", "1"), ("A", "{{ env.B }}")]),
            r#"{"B":"1","A":"{{ env.B }}"}"#
        );
        assert_eq!(
            stored(&[("B", "{{ env.A }}"), ("A", "1")]),
            r#"{"B":"{{ env.A }}","A":"1"}"#
        );
        assert_eq!(
            stored(&[("A", "1"), ("A", "{{ env.A }}2")]),
            r#"[{"A":"1"},{"A":"{{ env.A }}2"}]"#
        );
    }
}
