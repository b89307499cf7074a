//! Compares what a run would be given, and the files as they are, with the tool's last success.

use serde::{Deserialize, Serialize};

use super::key::{Key, Subject};
use super::snapshot::{Role, Shelf, Snapshot, Summary};
use crate::error::Result;
use crate::events::glob::File;
use crate::mask::Mask;
use crate::pipeline::sources::{Footprint, find_all, leave_out_outputs};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::Store;
use crate::workspace::Workspace;

/// What is remembered of a tool's latest run that did its work.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Stands for its key and its sources.
    pub begun_with: String,
    /// Or else why the next run must happen.
    pub success: Result<Success, String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Success {
    pub key: Key,
    pub sources: Summary,
    pub outputs: Summary,
    pub made: String,
}

/// The globs of a tool, and of the tools that its work calls. Skipping it would skip their checks too, so their files
/// count as its own.
#[derive(Serialize, Deserialize)]
pub struct Scope {
    pub own: Footprint,
    pub of_calls: Vec<Footprint>,
}

pub struct Files {
    pub sources: Vec<File>,
    /// How many of those, from the first on, are not its calls'.
    own_count: usize,
    /// That they cannot be looked at keeps no work from being done.
    pub outputs: Result<Vec<File>>,
    /// Which globs match nothing. They are more likely mistyped than unchanged.
    unmatched: Option<String>,
}

impl Files {
    pub fn own_sources(&self) -> &[File] {
        &self.sources[..self.own_count]
    }
}

impl Scope {
    pub fn look(&self, workspace: &Workspace) -> Result<Files> {
        let generates = self.own.output_glob(workspace)?;
        let found = find_all(&self.own.source_glob(workspace)?);
        let mut sources = found.map_err(|error| error.within("sources"))?.files;
        let mut unmatched = None;
        if !self.own.sources.is_empty() && !sources.iter().any(|it| it.state.is_file()) {
            unmatched = Some("its `sources` match no file".to_owned());
        }
        sources.extend(self.own.script_files());
        let mut of_calls = Vec::new();
        let find_outputs = || {
            let own = find_all(&generates).map_err(|error| error.within("generates"))?;
            if let Some(glob) = own.unmatched.first() {
                unmatched = Some(format!("`{glob}` in `generates` matches nothing"));
            }
            let mut outputs = own.files;
            let mut globs = vec![generates];
            for call in &self.of_calls {
                of_calls.append(&mut find_all(&call.source_glob(workspace)?)?.files);
                let glob = call.output_glob(workspace)?;
                outputs.append(&mut find_all(&glob)?.files);
                globs.push(glob);
            }
            leave_out_outputs(&mut sources, &globs, &outputs);
            leave_out_outputs(&mut of_calls, &globs, &outputs);
            Ok(outputs)
        };
        let outputs = find_outputs();
        let own_count = sources.len();
        sources.append(&mut of_calls);
        Ok(Files {
            sources,
            own_count,
            outputs,
            unmatched,
        })
    }
}

pub enum Verdict {
    Fresh { made: String, outputs: Snapshot },
    Stale(String),
}

pub struct Comparison<'a> {
    pub shelf: Shelf<'a>,
    pub scope: Scope,
    pub key: Key,
    pub files: Files,
    pub sources: Snapshot,
    last: Option<Fingerprint>,
}

impl<'a> Comparison<'a> {
    pub fn new(
        subject: &Subject<'a>,
        store: &'a Store,
        mask: &'a Mask,
        stop: &'a Stop,
    ) -> Result<Self> {
        let workspace = subject.workspace;
        let (key, scripts) = subject.key()?;
        let mut scope = Scope {
            own: Footprint::of(workspace, subject.tool, subject.variables)?,
            of_calls: subject.footprints_of_calls(),
        };
        scope.own.scripts = scripts;
        let shelf = Shelf::new(workspace, store, mask, &subject.tool.name, &scope.own, stop);
        let files = scope.look(workspace)?;
        let last = shelf.fingerprint::<Fingerprint>()?;
        let success = last.as_ref().and_then(|last| last.success.as_ref().ok());
        let before = success.map(|success| &success.sources);
        Ok(Self {
            sources: shelf.snapshot(Role::Sources, &files.sources, before)?,
            shelf,
            scope,
            key,
            files,
            last,
        })
    }

    /// For a key that lacks the parts which only a run can work out. They are taken to be as they were.
    pub fn assume_the_rest(&mut self) {
        if let Some(Ok(success)) = self.last.as_ref().map(|last| &last.success) {
            self.key.complete_from(&success.key);
        }
    }

    /// An `objection` is a reason to run that is known already.
    pub fn verdict(&self, objection: Option<String>) -> Result<Verdict> {
        let success = match (objection, self.last.as_ref().map(|last| &last.success)) {
            (Some(why), _) => return Ok(Verdict::Stale(why)),
            (None, None) => return Ok(Verdict::Stale("no earlier success is known".into())),
            (None, Some(Err(why))) => return Ok(Verdict::Stale(why.clone())),
            (None, Some(Ok(success))) => success,
        };
        let difference = self.key.difference_from(&success.key);
        if let Some(why) = difference.or_else(|| self.sources.changed_since(&success.sources)) {
            return Ok(Verdict::Stale(why));
        }
        let outputs = match &self.files.outputs {
            Ok(files) => self
                .shelf
                .snapshot(Role::Outputs, files, Some(&success.outputs))?,
            Err(error) => return Ok(Verdict::Stale(error.message.clone())),
        };
        match outputs
            .changed_since(&success.outputs)
            .or(self.files.unmatched.clone())
        {
            Some(why) => Ok(Verdict::Stale(why)),
            None => Ok(Verdict::Fresh {
                made: success.made.clone(),
                outputs,
            }),
        }
    }

    /// For a tool that is up to date. Notes the files' new times, so that they need not be read again.
    pub fn refresh(&self, outputs: &Snapshot) -> Result<()> {
        let mut fingerprint = self.last.clone();
        if let Some(Ok(success)) = fingerprint.as_mut().map(|it| &mut it.success) {
            success.sources = self.sources.summary.clone();
            success.outputs = outputs.summary.clone();
        }
        if fingerprint == self.last {
            return Ok(());
        }
        self.shelf.store.write(Durability::Normal, |tx| {
            // Another run may have begun meanwhile.
            if self.shelf.fingerprint()? == self.last {
                self.shelf
                    .put(tx, &fingerprint, &[&self.sources, outputs])?;
            }
            Ok(())
        })
    }
}
