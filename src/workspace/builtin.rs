//! The definitions embedded in the binary, and how a user's copy compares with one.
//!
//! A copy carries the fingerprint of the text that it started as. So the file alone says whether the user
//! changed it, whichever release wrote it and with no state.

use std::path::Path;

use serde::Serialize;

use super::edit;
use super::read::{DefinitionReading, file_stem, read_definitions};
use crate::domain::{Definition, Kind, Name, suggest};
use crate::error::{Error, Result};
use crate::text;

static EMBEDDED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

const STAMP: &str =
    "# Built in. `tools sync` keeps this file up to date until you change it. Fingerprint: ";

/// One embedded file. It holds one definition, named as the file is.
#[derive(Debug, Clone, Copy)]
pub struct Builtin {
    /// `tools.d/NAME.yaml`, or `packs/PACK/tools.d/NAME.yaml`; likewise `triggers.d`.
    pub(super) source: &'static str,
    text: &'static str,
}

/// Whether a definition is a copy of a built-in, and if so how the two differ.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct BuiltinStatus {
    pub builtin: bool,
    pub user_modified: bool,
    pub update_available: bool,
}

pub fn all() -> impl Iterator<Item = Builtin> {
    EMBEDDED
        .iter()
        .map(|&(source, text)| Builtin { source, text })
}

pub fn find(kind: Kind, name: &Name) -> Option<Builtin> {
    all().find(|builtin| builtin.kind() == kind && builtin.name() == name.as_str())
}

/// Compares the definition `name` in `file` with the built-in of that name.
pub fn status_of(root: &Path, kind: Kind, name: &Name, file: &str) -> BuiltinStatus {
    if let Some(builtin) = find(kind, name)
        && let Ok(located) = edit::LocatedDefinition::open(root, kind, name, file)
    {
        builtin.compare(&located.reading)
    } else {
        BuiltinStatus::default()
    }
}

/// The built-ins that a definition calls or invokes.
pub(super) fn called_by(definition: Option<Definition>) -> Vec<Builtin> {
    let names = match &definition {
        Some(Definition::Tool(tool)) => tool.callees(),
        Some(Definition::Trigger(trigger)) => vec![&trigger.invokes],
        None => Vec::new(),
    };
    names
        .into_iter()
        .filter_map(|name| find(Kind::Tool, name))
        .collect()
}

impl Builtin {
    pub fn named(kinds: &[Kind], name: &Name) -> Result<Self> {
        kinds
            .iter()
            .find_map(|kind| find(*kind, name))
            .ok_or_else(|| {
                let hint = suggest::did_you_mean(name.as_str(), all().map(Self::name));
                Error::not_found(format!("there is no built-in named {name}"))
                    .hint(hint.unwrap_or("`tools templates` lists them".into()))
            })
    }

    pub fn name(self) -> &'static str {
        file_stem(self.source)
    }

    pub fn kind(self) -> Kind {
        if self.source.contains(Kind::Trigger.folder()) {
            Kind::Trigger
        } else {
            Kind::Tool
        }
    }

    pub fn pack(self) -> Option<&'static str> {
        self.source.strip_prefix("packs/")?.split('/').next()
    }

    /// The path of the user's copy, from the workspace's root.
    pub fn file(self) -> String {
        let folder = self
            .pack()
            .map(|pack| format!("{pack}/"))
            .unwrap_or_default();
        format!("{}/{folder}{}.yaml", self.kind().folder(), self.name())
    }

    pub fn definition(self) -> Option<Definition> {
        read_definitions(self.kind(), self.source, self.text)
            .pop()?
            .definition
    }

    pub fn calls(self) -> Vec<Self> {
        called_by(self.definition())
    }

    pub fn version(self) -> u32 {
        version_in(self.text).unwrap_or(0)
    }

    pub fn how_to_add(self) -> String {
        match self.pack() {
            Some(pack) => format!("it is in the {pack} pack: `tools add {pack}`"),
            None => format!("it is a built-in: `tools reset {}` adds it", self.name()),
        }
    }

    /// The text of a user's copy.
    pub fn copy(self) -> String {
        format!("{STAMP}{}\n{}", fingerprint(self.text), self.text)
    }

    /// The text of a copy that replaces `old`, with the same value of `enabled`.
    pub fn copy_replacing(self, old: &DefinitionReading) -> Result<String> {
        let enabled = old
            .root
            .get("enabled")
            .and_then(|node| crate::domain::input::boolean(node.text()?));
        match enabled {
            Some(enabled) => edit::with_enabled(&self.copy(), enabled),
            None => Ok(self.copy()),
        }
    }

    pub fn compare(self, copy: &DefinitionReading) -> BuiltinStatus {
        let text = &copy.document.text;
        let stamp = text
            .lines()
            .find_map(|line| line.strip_prefix(STAMP))
            .map(str::trim);
        let version = version_in(text);
        if stamp.is_none() && version.is_none() {
            return BuiltinStatus::default();
        }
        let theirs = fingerprint(text);
        let ours = fingerprint(self.text);
        let update_available = match version.unwrap_or(self.version()).cmp(&self.version()) {
            std::cmp::Ordering::Less => true,
            std::cmp::Ordering::Equal => theirs != ours && stamp.is_some_and(|stamp| stamp != ours),
            std::cmp::Ordering::Greater => false,
        };
        BuiltinStatus {
            builtin: true,
            user_modified: theirs != ours && stamp != Some(&theirs),
            update_available,
        }
    }
}

fn version_in(text: &str) -> Option<u32> {
    text.lines().find_map(|line| {
        line.strip_prefix("template_version:")?
            .trim()
            .trim_matches(['"', '\''])
            .parse()
            .ok()
    })
}

/// A digest of a definition's text. It ignores what does not count as a change: `enabled`, the version, markers and
/// blank space.
fn fingerprint(text: &str) -> String {
    let counts = |line: &&str| {
        !line.is_empty()
            && ![STAMP, "enabled:", "template_version:", "---", "..."]
                .iter()
                .any(|start| line.starts_with(start))
    };
    let lines: Vec<&str> = text.lines().map(str::trim_end).filter(counts).collect();
    text::digest(&lines.join("\n"))[..12].to_owned()
}
