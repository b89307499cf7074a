//! Parses one document's text into a `Node`.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::node::{Node, PlacePart, Segment, YamlPlace};
use crate::limits;

/// Long text counts as several nodes, so that aliases of it are bounded too.
const BYTES_PER_NODE: usize = 64;

/// Returns the tree, and the places of keys that repeat an earlier one.
pub fn parse(text: &str) -> Result<(Node, Vec<YamlPlace>), serde_yaml::Error> {
    let budget = Cell::new(limits::YAML_NODES);
    let has_typed = Cell::new(false);
    let builder = TreeBuilder {
        depth: 0,
        budget: &budget,
        has_typed: &has_typed,
    };
    let mut node = builder.deserialize(serde_yaml::Deserializer::from_str(text))?;
    if has_typed.get() {
        SpellingReader(&mut node).deserialize(serde_yaml::Deserializer::from_str(text))?;
    }
    let mut repeated = Vec::new();
    merge_keys(&mut node, &mut Vec::new(), &mut repeated);
    Ok((node, repeated))
}

/// The message for a document that is nested beyond the limit.
pub fn too_deep() -> String {
    format!(
        "it is nested deeper than the limit of {} levels",
        limits::NESTING
    )
}

/// The first pass, which builds the tree within the limits on size and depth.
#[derive(Clone, Copy)]
struct TreeBuilder<'a> {
    depth: usize,
    budget: &'a Cell<usize>,
    has_typed: &'a Cell<bool>,
}

impl TreeBuilder<'_> {
    fn spend<E: de::Error>(self, nodes: usize) -> Result<(), E> {
        let Some(left) = self.budget.get().checked_sub(nodes) else {
            return Err(E::custom(format!(
                "it expands to more than the limit of {} values",
                limits::YAML_NODES
            )));
        };
        self.budget.set(left);
        Ok(())
    }

    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth >= limits::NESTING {
            return Err(E::custom(too_deep()));
        }
        Ok(Self {
            depth: self.depth + 1,
            ..self
        })
    }

    fn typed<E>(self, value: impl Into<Value>) -> Result<Node, E> {
        self.has_typed.set(true);
        Ok(Node::Typed(value.into(), String::new()))
    }
}

impl<'de> DeserializeSeed<'de> for TreeBuilder<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        self.spend(1)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for TreeBuilder<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value without a `!` tag")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        self.typed(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        self.typed(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        self.typed(value)
    }

    fn visit_i128<E>(self, value: i128) -> Result<Node, E> {
        self.typed(value as f64)
    }

    fn visit_u128<E>(self, value: u128) -> Result<Node, E> {
        self.typed(value as f64)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        self.typed(value)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.spend(text.len() / BYTES_PER_NODE)?;
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let inner = self.deeper()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let inner = self.deeper()?;
        let mut entries = Vec::new();
        while let Some(key) = access.next_key::<String>()? {
            self.spend(key.len() / BYTES_PER_NODE)?;
            entries.push((key, access.next_value_seed(inner)?));
        }
        Ok(Node::Map(entries))
    }
}

/// The second pass, which fills in how each number and boolean was spelt. serde_yaml gives that when asked for a
/// string.
struct SpellingReader<'a>(&'a mut Node);

impl<'de> DeserializeSeed<'de> for SpellingReader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.0 {
            Node::Typed(..) => deserializer.deserialize_str(self),
            Node::List(_) | Node::Map(_) => deserializer.deserialize_any(self),
            Node::Null | Node::Text(_) => {
                deserializer.deserialize_ignored_any(IgnoredAny)?;
                Ok(())
            }
        }
    }
}

impl<'de> Visitor<'de> for SpellingReader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("what the first pass found")
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        if let Node::Typed(_, spelling) = self.0 {
            text.clone_into(spelling);
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        let Node::List(items) = self.0 else {
            return Ok(());
        };
        for item in items {
            access.next_element_seed(SpellingReader(item))?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        let Node::Map(entries) = self.0 else {
            return Ok(());
        };
        for (_, node) in entries {
            access.next_entry_seed(PhantomData::<IgnoredAny>, SpellingReader(node))?;
        }
        Ok(())
    }
}

/// Drops repeated keys, noting them, and applies `<<` merges.
fn merge_keys(node: &mut Node, path: &mut Vec<Segment>, repeated: &mut Vec<YamlPlace>) {
    match node {
        Node::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                path.push(Segment::Index(index));
                merge_keys(item, path, repeated);
                path.pop();
            }
        }
        Node::Map(entries) => {
            let mut seen = HashSet::new();
            let mut merged = Vec::new();
            for (key, mut value) in std::mem::take(entries) {
                path.push(Segment::Key(key.clone()));
                merge_keys(&mut value, path, repeated);
                match value {
                    Node::Map(_) if key == "<<" => merged.push(value),
                    Node::List(sources) if key == "<<" => merged.extend(sources),
                    _ if seen.insert(key.clone()) => entries.push((key, value)),
                    _ => repeated.push(YamlPlace {
                        path: path.clone(),
                        part: PlacePart::RepeatedKey,
                    }),
                }
                path.pop();
            }
            for source in merged {
                if let Node::Map(inherited) = source {
                    entries.extend(
                        inherited
                            .into_iter()
                            .filter(|(key, _)| seen.insert(key.clone())),
                    );
                }
            }
        }
        _ => {}
    }
}
