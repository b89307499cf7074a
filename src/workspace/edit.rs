//! Replaces or removes one definition in its file, leaving the file's other documents as they are.

use std::path::{Path, PathBuf};

use super::Workspace;
use super::file_format::write_keeping_format;
use super::include::Layout;
use super::read::{DefinitionReading, ReadingContext};
use crate::domain::{Kind, Name, input};
use crate::error::{Context, Error, Result};
use crate::yaml::{self, Document};
use crate::{limits, text};

/// One definition in its file, which may hold others.
pub struct LocatedDefinition {
    pub path: PathBuf,
    pub reading: DefinitionReading,
    file_text: String,
    /// Why the file could not be read, in which case its text is taken to be empty.
    read_error: Option<Error>,
    is_alone: bool,
}

impl LocatedDefinition {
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
        let (file_text, read_error) = match text::read(&path, limits::FILE_BYTES) {
            Ok(text) => (text, None),
            Err(error) => (String::new(), Some(error.within(file))),
        };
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
            read_error,
            is_alone,
        })
    }

    /// The definition's text, for an edit that keeps part of it. It fails if the file could not be read.
    pub fn text_to_edit(&self) -> Result<&str> {
        match &self.read_error {
            Some(error) => Err(error.clone()),
            None => Ok(&self.reading.document.text),
        }
    }

    /// Writes the file with `text` in place of the definition.
    pub fn replace(&self, text: &str) -> Result<()> {
        write_keeping_format(&self.path, &self.file_with(text))
    }

    /// The whole file as it would be after `replace`.
    pub fn file_with(&self, text: &str) -> String {
        let range = &self.reading.document.range;
        let marker = if range.start > 0 && !text.is_empty() && !text.starts_with("---") {
            "---\n"
        } else {
            ""
        };
        let ends_unterminated_file =
            range.end == self.file_text.len() && !self.file_text.ends_with('\n');
        let end = if text.is_empty() || text.ends_with('\n') || ends_unterminated_file {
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

/// Copies a file, byte for byte, into the state folder before it is replaced or removed. Returns the copy's path.
pub fn keep_copy(workspace: &Workspace, path: &Path) -> Result<PathBuf> {
    workspace.make_state_dir()?;
    let folder = workspace.state_dir.join("replaced");
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let time = workspace.now().format("%Y%m%d-%H%M%S");
    let copy = (1..)
        .map(|number| folder.join(format!("{time}-{number}-{name}")))
        .find(|copy| !copy.exists())
        .unwrap_or_default();
    let make = || {
        // `copy` would block on a FIFO, which `open` refuses.
        text::open(path)?;
        std::fs::create_dir_all(&folder)?;
        std::fs::copy(path, &copy)
    };
    make().context(|| format!("cannot keep a copy of {}", path.display()))?;
    Ok(copy)
}

/// The text of one document with `enabled` set. It is unchanged if that is its state already.
pub fn with_enabled(text: &str, enabled: bool) -> Result<String> {
    let current = match yaml::edit::parse_for_edit(text)?.get("enabled") {
        Some(node) => node.text().and_then(input::boolean),
        None => Some(true),
    };
    if current == Some(enabled) {
        return Ok(text.to_owned());
    }
    yaml::edit::with_inline_field(text, "enabled", &enabled.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn enabling_and_disabling_change_one_line_and_keep_the_rest() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("tools.d")).unwrap();
        let path = folder.path().join("tools.d/a.yaml");
        let name = Name::parse("a").unwrap();
        let open =
            || LocatedDefinition::open(folder.path(), Kind::Tool, &name, "tools.d/a.yaml").unwrap();
        let set_enabled = |enabled: bool| {
            let located = open();
            let text = with_enabled(&located.reading.document.text, enabled).unwrap();
            located.replace(&text).unwrap();
            let definition = open().reading.definition.unwrap();
            assert_eq!(definition.as_tool().unwrap().enabled, enabled);
            std::fs::read_to_string(&path).unwrap()
        };

        for (before, disabled) in [
            (
                "# why\r\nname: a # mine\r\ncommand: [ls]\r\n",
                "# why\r\nname: a # mine\r\nenabled: false\r\ncommand: [ls]\r\n",
            ),
            (
                "command: [ls]\nenabled: yes  # for now\n",
                "command: [ls]\nenabled: false  # for now\n",
            ),
            (
                "script: |\n  enabled: true\n",
                "enabled: false\nscript: |\n  enabled: true\n",
            ),
            (
                "{command: [ls], enabled: true}\n",
                "{command: [ls], enabled: false}\n",
            ),
            (
                "name: b\ncommand: [ls]\n---\nname: a\ncommand: [ls]\n",
                "name: b\ncommand: [ls]\n---\nname: a\nenabled: false\ncommand: [ls]\n",
            ),
        ] {
            std::fs::write(&path, before).unwrap();
            assert_eq!(set_enabled(false), disabled);
            assert_eq!(set_enabled(true), disabled.replacen("false", "true", 1));
        }
    }
}
