//! Sets fields of any size and depth in YAML text, leaving every other line as it is.

use std::ops::Range;

use serde_json::{Value, json};

use crate::domain::Object;
use crate::error::{Error, Result};
use crate::limits;
use crate::yaml::{self, Document, Node, Place};

/// Applies a JSON merge patch (RFC 7396): a map changes the keys that it has, and `null` removes one.
pub fn with_patch(text: &str, patch: &Object) -> Result<String> {
    patched(text.to_owned(), &[], patch)
}

/// The text with exactly these fields, and with its comments wherever their fields still are.
pub fn with_all_fields(text: &str, wanted: &Object) -> Result<String> {
    let anew = yaml::to_string(wanted)?;
    let Ok(old) = Outline::of(text) else {
        return Ok(anew);
    };
    let fields = old.fields();
    let Value::Object(fields) = &fields else {
        return Ok(anew);
    };
    let changes = differences(&[], fields, wanted);
    // Each change costs a reading of the text.
    let edited = if changes.len() <= limits::PATCH_FIELDS {
        let apply = |text: String, (path, value): &(Vec<&str>, _)| with_field(&text, path, *value);
        changes
            .iter()
            .try_fold(text.to_owned(), apply)
            .unwrap_or(anew)
    } else {
        anew
    };
    Ok(with_lost_comments(&old, edited))
}

/// The paths of the fields that differ, each with its new value unless it is gone.
fn differences<'a>(
    parent: &[&'a str],
    old: &'a Object,
    new: &'a Object,
) -> Vec<(Vec<&'a str>, Option<&'a Value>)> {
    let mut changes = Vec::new();
    let gone = old.keys().filter(|key| !new.contains_key(*key));
    for key in new.keys().chain(gone) {
        let path = [parent, &[key.as_str()]].concat();
        match (old.get(key), new.get(key)) {
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                changes.extend(differences(&path, old, new))
            }
            (old, new) if old == new => {}
            (_, new) => changes.push((path, new)),
        }
    }
    changes
}

/// A list is written anew, without its comments. Each goes back above the line that it was about, or else above its field.
fn with_lost_comments(old: &Outline, mut text: String) -> String {
    let content = |line: &str| {
        line.split(" #")
            .next()
            .unwrap_or_default()
            .trim()
            .to_owned()
    };
    let lost = (0..old.end).filter(|at| {
        let line = old.lines[*at];
        line.find('#')
            .is_some_and(|start| !text.contains(&line[start..]))
    });
    for at in lost.take(limits::PATCH_FIELDS).collect::<Vec<_>>() {
        let comment = old.comment_on(at).trim();
        let Ok(new) = Outline::of(&text) else { break };
        if comment.is_empty() || text.contains(comment) {
            continue;
        }
        let subject = (at..old.end)
            .find(|at| has_content(old.lines[*at]))
            .unwrap_or(at);
        let same_line = new
            .lines
            .iter()
            .position(|line| content(line) == content(old.lines[subject]));
        let field = old.lines[..=subject]
            .iter()
            .rfind(|line| line.starts_with(char::is_alphabetic));
        let key = field
            .and_then(|line| line.split(':').next())
            .unwrap_or_default();
        let same_field = new.lines_of_field(key).map(|lines| lines.start);
        let with_comment = |place: usize| {
            let indent = indent_of(new.lines[place]);
            new.splice(place..place, &format!("{:indent$}{comment}\n", ""))
        };
        let is_harmless =
            |edited: &String| Outline::of(edited).is_ok_and(|it| it.fields() == new.fields());
        if let Some(edited) = same_line
            .into_iter()
            .chain(same_field)
            .map(with_comment)
            .find(is_harmless)
        {
            text = edited;
        }
    }
    text
}

fn patched(mut text: String, parent: &[&str], patch: &Object) -> Result<String> {
    for (key, change) in patch {
        let path = [parent, &[key.as_str()]].concat();
        let fields = Outline::of(&text)?.fields();
        let old = path.iter().fold(&fields, |value, key| &value[key]);
        text = match change {
            Value::Object(inner) if old.is_object() => patched(text, &path, inner)?,
            _ if old == change => text,
            _ => with_field(&text, &path, without_nulls(change).as_ref())?,
        };
    }
    Ok(text)
}

fn without_nulls(value: &Value) -> Option<Value> {
    let kept = |(key, value): (&String, &Value)| Some((key.clone(), without_nulls(value)?));
    match value {
        Value::Null => None,
        Value::Object(fields) => Some(fields.iter().filter_map(kept).collect()),
        other => Some(other.clone()),
    }
}

/// Sets or removes the field at `path`. A map above it that is written in braces is written anew.
pub fn with_field(text: &str, path: &[&str], value: Option<&Value>) -> Result<String> {
    let outline = Outline::of(text)?;
    let mut expected = outline.fields();
    let Some((key, parents)) = path.split_last().filter(|_| expected.is_object()) else {
        return Err(Error::broken("the file does not hold a map of fields"));
    };
    let parent = parents
        .iter()
        .fold(&mut expected, |value, key| &mut value[key]);
    match value {
        Some(value) => parent[key] = value.clone(),
        None => drop(
            parent
                .as_object_mut()
                .and_then(|fields| fields.shift_remove(*key)),
        ),
    }
    // The smallest edit that gives the right fields, and only those.
    for depth in (0..=path.len()).rev() {
        let value = path[..depth]
            .iter()
            .try_fold(&expected, |value, key| value.get(key));
        if let Some(edited) = outline.rewritten(&path[..depth], value)
            && Outline::of(&edited).is_ok_and(|outline| outline.fields() == expected)
        {
            return Ok(edited);
        }
    }
    Err(Error::broken(format!(
        "cannot set `{}` without disturbing the rest of the file",
        path.join(".")
    ))
    .hint("write the file with one top-level field a line, and no anchors"))
}

fn has_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

struct Outline<'a> {
    lines: Vec<&'a str>,
    /// Absent when there are only comments.
    parsed: Option<(Document, Node)>,
    /// Where the document ends, before any closing `---`.
    end: usize,
}

impl<'a> Outline<'a> {
    fn of(text: &'a str) -> Result<Self> {
        let lines: Vec<&str> = text.lines().collect();
        let Some(found) = Document::split("", text).into_iter().next() else {
            return Ok(Self {
                end: lines.len(),
                lines,
                parsed: None,
            });
        };
        let document = Document::whole("", &text[..found.range.end]);
        let root = document
            .parse_strictly()
            .map_err(|problem| Error::broken(problem.message))?;
        Ok(Self {
            lines,
            end: document.text.lines().count(),
            parsed: Some((document, root)),
        })
    }

    fn fields(&self) -> Value {
        self.parsed
            .as_ref()
            .map_or_else(|| json!({}), |(_, root)| root.to_json())
    }

    fn node(&self, path: &[&str]) -> Option<&Node> {
        path.iter()
            .try_fold(&self.parsed.as_ref()?.1, |node, key| node.get(key))
    }

    /// The text with the lines of one field written anew, where it has or can have lines of its own.
    fn rewritten(&self, path: &[&str], value: Option<&Value>) -> Option<String> {
        let Some((key, parent)) = path.split_last() else {
            return self.rewritten_whole(value?);
        };
        let (lines, indent) = match self.node(path) {
            Some(_) => self
                .lines_of(path)
                .map(|lines| (lines.clone(), indent_of(self.lines[lines.start])))?,
            None => self.place_to_add(parent)?,
        };
        let written = value
            .map(|value| yaml::to_string(&json!({*key: value})))
            .transpose()
            .ok()?;
        let mut comment = lines
            .clone()
            .next()
            .map_or("", |first| self.comment_on(first));
        let line = |line: &str| match line {
            "" => "\n".to_owned(),
            _ => format!("{:indent$}{line}{}\n", "", std::mem::take(&mut comment)),
        };
        Some(
            self.splice(
                lines,
                &written
                    .unwrap_or_default()
                    .lines()
                    .map(line)
                    .collect::<String>(),
            ),
        )
    }

    /// Only a document in braces, and only while that loses no comment.
    fn rewritten_whole(&self, fields: &Value) -> Option<String> {
        let start = self
            .lines
            .iter()
            .position(|line| has_content(line) && line.trim_end() != "---")?;
        let end = (start..self.end).rfind(|at| has_content(self.lines[*at]))? + 1;
        let is_plain = (start..end).all(|at| self.comment_on(at).is_empty());
        let written = yaml::to_string(fields).ok()?;
        (self.lines[start].trim_start().starts_with('{') && is_plain)
            .then(|| self.splice(start..end, &written))
    }

    fn lines_of_field(&self, key: &str) -> Option<Range<usize>> {
        self.node(&[key])?;
        self.lines_of(&[key])
    }

    /// Without the comments that lead to the next field.
    fn lines_of(&self, path: &[&str]) -> Option<Range<usize>> {
        let (document, root) = self.parsed.as_ref()?;
        let place = path
            .iter()
            .fold(Place::default(), |place, key| place.key(key));
        let start = document.line_of(root, &place.at_key()) - 1;
        let first = self.lines.get(start)?;
        let key = path.last()?;
        let is_own_line = first.trim_start_matches([' ', '"', '\'']).starts_with(key);
        let continues = |line: &str| {
            let rest = line.trim_start();
            let is_level = indent_of(line) == indent_of(first);
            (indent_of(line) > indent_of(first) && !rest.is_empty())
                || (is_level
                    && (rest.starts_with([']', '}']) || rest.starts_with("- ") || rest == "-"))
        };
        let below = (start + 1..self.end)
            .take_while(|at| !has_content(self.lines[*at]) || continues(self.lines[*at]));
        let last = below
            .filter(|at| continues(self.lines[*at]))
            .last()
            .unwrap_or(start);
        is_own_line.then_some(start..last + 1)
    }

    /// After the last field of a map, with the indent of its fields.
    fn place_to_add(&self, parent: &[&str]) -> Option<(Range<usize>, usize)> {
        match self.node(parent) {
            Some(Node::Map(entries)) => {
                let last = self.lines_of(&[parent, &[entries.last()?.0.as_str()]].concat())?;
                Some((last.end..last.end, indent_of(self.lines[last.start])))
            }
            _ => parent.is_empty().then_some((self.end..self.end, 0)),
        }
    }

    /// With the spaces before it. A `#` starts a comment where the text means the same without the rest.
    fn comment_on(&self, at: usize) -> &'a str {
        let line = self.lines[at];
        let is_comment = |start: &usize| {
            let without = self.splice(at..at + 1, &format!("{}\n", &line[..*start]));
            Outline::of(&without).is_ok_and(|outline| outline.fields() == self.fields())
        };
        let start = line
            .match_indices('#')
            .map(|(start, _)| start)
            .find(is_comment);
        start.map_or("", |start| &line[line[..start].trim_end().len()..])
    }

    fn splice(&self, lines: Range<usize>, block: &str) -> String {
        let joined = |lines: &[&str]| {
            lines
                .iter()
                .map(|line| format!("{line}\n"))
                .collect::<String>()
        };
        joined(&self.lines[..lines.start]) + block + &joined(&self.lines[lines.end..])
    }
}
