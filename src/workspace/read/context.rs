//! What a document's names mean, which depends on the folder that it is in and on what else is included.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::TaskFields;
use crate::domain::{Inclusion, Kind, Name, NameGlob};
use crate::error::Result;
use crate::text;
use crate::workspace::joined;

/// An included folder or task file. The default is the workspace's own folder.
#[derive(Debug, Clone, Default)]
pub struct WorkspaceMember {
    /// The member's own namespace, followed by those of the folders that include it.
    pub namespaces: Vec<Name>,
    pub inclusion: Inclusion,
}

/// The tools that the included folders and task files define.
#[derive(Debug, Default)]
pub struct IncludedTools {
    pub names: BTreeSet<Name>,
    pub tasks: BTreeMap<Name, TaskFields>,
    /// The task files whose tasks are not known, each with its namespace.
    pub unlisted: Vec<(String, Option<Name>)>,
}

/// Where a document is, and what it can name.
#[derive(Debug, Clone, Default)]
pub struct ReadingContext {
    /// `None` in the workspace's own folder.
    pub member: Option<Arc<WorkspaceMember>>,
    pub tools: Arc<IncludedTools>,
}

impl WorkspaceMember {
    pub fn namespace(&self) -> Option<&Name> {
        self.namespaces.first()
    }

    pub fn qualified(&self, short: &Name) -> Result<Name> {
        match self.namespace() {
            Some(namespace) => short.within(namespace),
            None => Ok(short.clone()),
        }
    }

    pub fn folder_of(&self, kind: Kind) -> String {
        joined(&self.inclusion.folder, kind.folder())
    }

    /// A digest that changes whenever the member's files would be read differently. `names` are the tools that short
    /// names are looked up in.
    pub fn digest(&self, names: &BTreeSet<Name>) -> String {
        let is_near = |name: &&Name| {
            self.namespaces
                .iter()
                .any(|namespace| name.is_within(namespace))
        };
        let near: Vec<&Name> = names.iter().filter(is_near).collect();
        text::digest(&serde_json::json!([self.namespaces, self.inclusion, near]).to_string())
    }
}

impl IncludedTools {
    /// Whether a task file whose tasks are not known could have this one.
    pub fn may_be_unlisted(&self, name: &Name) -> bool {
        self.unlisted.iter().any(|(_, namespace)| {
            namespace
                .as_ref()
                .is_none_or(|namespace| name.is_within(namespace))
        })
    }

    /// The first unlisted task file that could have a task which `glob` matches.
    pub fn unlisted_for(&self, glob: &NameGlob) -> Option<&str> {
        let may_match = |namespace: &Option<Name>| {
            namespace
                .as_ref()
                .is_none_or(|namespace| glob.may_match_within(namespace))
        };
        let (file, _) = self
            .unlisted
            .iter()
            .find(|(_, namespace)| may_match(namespace))?;
        Some(file)
    }

    fn has_unlisted_at(&self, namespace: &Name) -> bool {
        self.unlisted
            .iter()
            .any(|(_, other)| other.as_ref() == Some(namespace))
    }
}

impl ReadingContext {
    /// The full name of what a document here defines as `short`.
    pub fn qualified(&self, short: &Name) -> Result<Name> {
        match &self.member {
            Some(member) => member.qualified(short),
            None => Ok(short.clone()),
        }
    }

    /// The tool that a document here means by `written`: its own folder's first. Where that folder's tasks are not
    /// known, another tool of that name must not stand in for one of them.
    pub fn resolve(&self, written: Name) -> Name {
        for namespace in self.namespaces() {
            if let Ok(own) = written.within(namespace)
                && (self.tools.names.contains(&own) || self.tools.has_unlisted_at(namespace))
            {
                return own;
            }
        }
        written
    }

    /// Like `resolve`, for a name that may also be that of a tool's inline step.
    pub fn resolve_call(&self, written: Name) -> Name {
        let resolved = self.resolve(written.clone());
        if resolved == written
            && let Some((tool, step)) = written.as_str().rsplit_once('.')
            && let Ok(tool) = Name::parse(tool)
            && let Ok(step) = Name::parse(step)
        {
            return step.within(&self.resolve(tool)).unwrap_or(resolved);
        }
        resolved
    }

    pub fn resolve_glob(&self, written: NameGlob) -> NameGlob {
        for namespace in self.namespaces() {
            let own = written.within(namespace);
            if self.tools.names.iter().any(|name| own.matches(name))
                || self.tools.has_unlisted_at(namespace)
            {
                return own;
            }
        }
        written
    }

    pub fn inclusion(&self) -> Option<&Inclusion> {
        Some(&self.member.as_ref()?.inclusion)
    }

    fn namespaces(&self) -> &[Name] {
        self.member
            .as_ref()
            .map_or(&[], |member| &member.namespaces)
    }
}
