//! Resolves a short name that a person typed inside an included folder.

use std::path::Path;

use crate::domain::{Kind, Name};
use crate::error::Result;
use crate::workspace::{Session, Workspace};

impl Session {
    /// The tool that `typed` means to someone in the `chosen` folder, or else the working one: that folder's own, if it is
    /// included and has one.
    pub fn nearest_tool(&self, typed: &Name, chosen: Option<&Path>) -> Result<Name> {
        let namespaces = self.workspace.namespaces_here(chosen);
        if !namespaces.is_empty() {
            self.sync_kinds(&[Kind::Tool])?;
        }
        for namespace in namespaces {
            if let Ok(own) = typed.within(&namespace)
                && (self.is_tool_name(&own)? || !self.store.aliased(&own)?.is_empty())
            {
                return Ok(own);
            }
        }
        Ok(typed.clone())
    }

    /// Like `nearest_tool`, for a trigger.
    pub fn nearest_trigger(&self, typed: &Name, chosen: Option<&Path>) -> Result<Name> {
        let namespaces = self.workspace.namespaces_here(chosen);
        if !namespaces.is_empty() {
            self.sync_kinds(&[Kind::Trigger])?;
        }
        for namespace in namespaces {
            if let Ok(own) = typed.within(&namespace)
                && (self.store.definition_file(Kind::Trigger, &own)?.is_some()
                    || !self.store.problems_of(Kind::Trigger, &own)?.is_empty())
            {
                return Ok(own);
            }
        }
        Ok(typed.clone())
    }
}

impl Workspace {
    /// The namespaces that a short name may be in for someone in the `chosen` or the working folder, innermost first.
    pub fn namespaces_here(&self, chosen: Option<&Path>) -> Vec<Name> {
        if self.settings.include.is_empty() {
            return Vec::new();
        }
        let folder = chosen.or(self.surroundings.folder());
        match folder.and_then(|folder| folder.canonicalize().ok()) {
            Some(folder) if folder != self.root => self.layout().namespaces_at(&self.root, &folder),
            _ => Vec::new(),
        }
    }
}
