//! Changes definition files as text, so that comments and layout stay.

use std::path::{Path, PathBuf};

use super::Workspace;
use super::include::Layout;
use super::read::{Reading, ReadingContext};
use crate::domain::{Kind, Name, input};
use crate::error::{Context, Error, Result};
use crate::yaml::{Document, Node, Place};
use crate::{limits, text};

/// One definition in its file, which may hold others.
pub struct Located {
    pub path: PathBuf,
    pub reading: Reading,
    file_text: String,
    is_alone: bool,
}

impl Located {
    pub fn open(root: &Path, kind: Kind, name: &Name, file: &str) -> Result<Self> {
        let path = root.join(file);
        let mut context = ReadingContext::default();
        if !Path::new(file).starts_with(kind.folder()) {
            context.member = Layout::read(root).folder_holding(kind, file).cloned();
            if context.member.is_none() {
                let hint =
                    format!("change it there, or add fields in a document with `extends: {name}`");
                return Err(Error::usage(format!("{name} is a task of {file}")).hint(hint));
            }
        }
        // A file that is empty or unreadable can still be opened in an editor, reset or removed.
        let file_text = text::read(&path, limits::FILE_BYTES).unwrap_or_default();
        let mut readings = context.read_file(kind, file, &file_text);
        if readings.is_empty() {
            readings.push(context.read_document(kind, Document::whole(file, &file_text)));
        }
        let is_alone = readings.len() == 1;
        let reading = readings
            .into_iter()
            .find(|reading| is_alone || reading.name.as_ref() == Some(name));
        let missing = || {
            Error::broken(format!("cannot find {name} in {file}"))
                .hint("`tools validate` shows what is wrong there")
        };
        Ok(Self {
            path,
            reading: reading.ok_or_else(missing)?,
            file_text,
            is_alone,
        })
    }

    /// Puts `text` in the definition's place.
    pub fn replace(&self, text: &str) -> Result<()> {
        write_keeping_line_ends(&self.path, &self.file_with(text))
    }

    /// The whole file as it would be after `replace`.
    pub fn file_with(&self, text: &str) -> String {
        let range = &self.reading.document.range;
        let marker = if range.start > 0 && !text.is_empty() && !text.starts_with("---") {
            "---\n"
        } else {
            ""
        };
        let end = if text.is_empty() || text.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        [
            &self.file_text[..range.start],
            marker,
            text,
            end,
            &self.file_text[range.end..],
        ]
        .concat()
    }

    pub fn remove(&self) -> Result<()> {
        if !self.is_alone {
            return self.replace("");
        }
        std::fs::remove_file(&self.path)
            .context(|| format!("cannot remove {}", self.path.display()))
    }
}

/// Writes edited text back with CRLF if that is what the file had.
pub fn write_keeping_line_ends(path: &Path, text: &str) -> Result<()> {
    let uses_crlf = text::read_bytes(path, limits::FILE_BYTES)
        .is_ok_and(|bytes| bytes.windows(2).any(|pair| pair == b"\r\n"));
    text::write_atomically(
        path,
        &text.replace('\n', if uses_crlf { "\r\n" } else { "\n" }),
    )
}

/// Copies a file, byte for byte, into the state folder before it is replaced or removed.
pub fn keep_copy(workspace: &Workspace, path: &Path) -> Result<PathBuf> {
    workspace.make_state_dir()?;
    let folder = workspace.state_dir.join("replaced");
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let time = workspace.now().format("%Y%m%d-%H%M%S");
    let numbered = (1..).map(|number| folder.join(format!("{time}-{number}-{name}")));
    let copy = numbered
        .into_iter()
        .find(|copy| !copy.exists())
        .unwrap_or_default();
    let make = || {
        // `copy` would wait at a FIFO.
        text::open(path)?;
        std::fs::create_dir_all(&folder)?;
        std::fs::copy(path, &copy)
    };
    make().context(|| format!("cannot keep a copy of {}", path.display()))?;
    Ok(copy)
}

/// The text of one document with `enabled` set. It is unchanged if that is its state already.
pub fn with_enabled(text: &str, enabled: bool) -> Result<String> {
    let current = parse(text)?
        .1
        .get("enabled")
        .map_or(Some(true), |node| input::boolean(node.text()?));
    if current == Some(enabled) {
        return Ok(text.to_owned());
    }
    with_field(text, "enabled", &enabled.to_string())
}

/// The text of one document with a top-level field set to `value`, which is a YAML scalar on one line.
pub fn with_field(text: &str, key: &str, value: &str) -> Result<String> {
    if Document::split("", text).is_empty() {
        return Ok(format!(
            "{text}{}{key}: {value}\n",
            if text.is_empty() || text.ends_with('\n') {
                ""
            } else {
                "\n"
            }
        ));
    }
    let (document, root) = parse(text)?;
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let line_of = |key: &str| document.line_of(&root, &Place::default().key(key).at_key()) - 1;
    let Node::Map(entries) = &root else {
        return Err(cannot_set(key));
    };
    let first = line_of(&entries.first().ok_or_else(|| cannot_set(key))?.0);
    let indent: String = lines[first]
        .chars()
        .take_while(|letter| *letter == ' ')
        .collect();
    match root.get(key).map(|_| line_of(key)).filter(|index| {
        lines[*index]
            .trim_start_matches([' ', '"', '\''])
            .starts_with(key)
    }) {
        Some(index) => {
            let comment = lines[index]
                .find(" #")
                .map(|start| &lines[index][lines[index][..start].trim_end().len()..]);
            lines[index] = format!("{indent}{key}: {value}{}", comment.unwrap_or_default());
        }
        None if lines[first].trim_start().starts_with('{') => {
            lines[first] = lines[first].replacen('{', &format!("{{{key}: {value}, "), 1);
        }
        None => {
            let after_name = lines[first].trim_start().starts_with("name: ");
            lines.insert(
                first + usize::from(after_name),
                format!("{indent}{key}: {value}"),
            );
        }
    }
    let mut edited = lines.join("\n") + "\n";
    if parse(&edited).is_err() {
        edited = replace_in_flow(text, key, value).ok_or_else(|| cannot_set(key))?;
    }
    check_only_change(&root, &parse(&edited).map_err(|_| cannot_set(key))?.1, key).map(|()| edited)
}

/// For a document written as `{a: 1, key: old}`.
fn replace_in_flow(text: &str, key: &str, value: &str) -> Option<String> {
    let after_key = text
        .find(&format!("{key}\":"))
        .map(|at| at + 1)
        .or_else(|| text.find(&format!("{key}:")))?
        + key.len()
        + 1;
    let end = after_key + text[after_key..].find([',', '}', '\n'])?;
    Some(format!("{} {value}{}", &text[..after_key], &text[end..]))
}

fn check_only_change(before: &Node, after: &Node, key: &str) -> Result<()> {
    let others = |node: &Node| {
        let mut fields = node.to_json();
        fields
            .as_object_mut()
            .and_then(|fields| fields.shift_remove(key));
        fields
    };
    if after.get(key).is_some() && others(before) == others(after) {
        Ok(())
    } else {
        Err(cannot_set(key))
    }
}

fn parse(text: &str) -> Result<(Document, Node)> {
    let document = Document::whole("", text);
    match document.parse_strictly() {
        Ok(root) => Ok((document, root)),
        Err(_) => Err(Error::broken("the file is not valid YAML")
            .hint("`tools validate` shows what is wrong")),
    }
}

fn cannot_set(key: &str) -> Error {
    Error::failed(format!(
        "cannot set `{key}` in this file without disturbing the rest"
    ))
    .hint("edit the file by hand")
}
