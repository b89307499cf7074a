//! Finds a place's line and column. serde_yaml gives positions only with errors, so this walks to the
//! place and fails there. A place that is not in the text gives its nearest parent.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::node::{Node, PlacePart, Segment, YamlPlace};

/// Returns the line and the column of `place`, both counted from 1.
pub fn locate(text: &str, root: &Node, place: &YamlPlace) -> (usize, usize) {
    let walk = PlaceSeeker {
        path: &place.path,
        part: place.part,
    };
    let location = walk
        .deserialize(serde_yaml::Deserializer::from_str(text))
        .err()
        .and_then(|error| error.location());
    let start = location.map_or((1, 1), |location| (location.line(), location.column()));
    let PlacePart::Inside(offset) = place.part else {
        return start;
    };
    value_at(root, &place.path)
        .and_then(|value| locate_inside(text, start.0, value, offset))
        .unwrap_or(start)
}

fn value_at<'a>(root: &'a Node, path: &[Segment]) -> Option<&'a str> {
    let step = |node: &'a Node, segment: &Segment| match (segment, node) {
        (Segment::Key(key), _) => node.get(key),
        (Segment::Index(index), Node::List(items)) => items.get(*index),
        _ => None,
    };
    path.iter().try_fold(root, step)?.text()
}

/// Finds the line and column of a byte offset into `value`. This works for one-line values and literal blocks, whose
/// lines appear in the file unchanged.
fn locate_inside(
    text: &str,
    first_line: usize,
    value: &str,
    offset: usize,
) -> Option<(usize, usize)> {
    let before = value.get(..offset)?;
    let (index, prefix) = before.split('\n').enumerate().last()?;
    let wanted = value.split('\n').nth(index)?;
    let (number, start) = (1..)
        .zip(text.lines())
        .skip(first_line - 1 + index)
        .take(2)
        .find_map(|(number, line)| {
            line.rfind(wanted)
                .map(|start| (number, line[..start].chars().count()))
        })?;
    Some((number, start + prefix.chars().count() + 1))
}

/// Follows `path` through the document, and fails where it ends so that the error carries that position.
#[derive(Clone, Copy)]
struct PlaceSeeker<'a> {
    path: &'a [Segment],
    part: PlacePart,
}

impl<'de> DeserializeSeed<'de> for PlaceSeeker<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// There is no method for scalars: serde's default fails on them, which gives their position.
impl<'de> Visitor<'de> for PlaceSeeker<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the place")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        if let [Segment::Index(index), path @ ..] = self.path {
            for _ in 0..*index {
                access.next_element::<IgnoredAny>()?;
            }
            access.next_element_seed(PlaceSeeker { path, ..self })?;
        }
        Err(de::Error::custom("here"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        if let [Segment::Key(wanted), path @ ..] = self.path {
            let stops_at_key =
                path.is_empty() && matches!(self.part, PlacePart::Key | PlacePart::RepeatedKey);
            let mut skip_one = stops_at_key && self.part == PlacePart::RepeatedKey;
            while let Some(matches) = access.next_key_seed(KeyMatcher {
                wanted,
                fail: stops_at_key && !skip_one,
            })? {
                if matches && !stops_at_key {
                    return access.next_value_seed(PlaceSeeker { path, ..self });
                }
                skip_one &= !matches;
                access.next_value::<IgnoredAny>()?;
            }
        }
        Err(de::Error::custom("here"))
    }
}

/// Reads a key and returns whether it is the wanted one. With `fail`, the wanted key is an error, which gives its
/// position.
struct KeyMatcher<'a> {
    wanted: &'a str,
    fail: bool,
}

impl<'de> DeserializeSeed<'de> for KeyMatcher<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for KeyMatcher<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        if key == self.wanted && self.fail {
            Err(E::custom("here"))
        } else {
            Ok(key == self.wanted)
        }
    }
}
