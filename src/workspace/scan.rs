//! Finds definition files and tells, without reading them, whether they have changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::file_problem;
use super::include::{Included, Runner, TaskFile, TaskListing, task_tools};
use super::read::{
    DefinitionReading, IncludedTools, ReadingContext, WorkspaceMember, file_stem, read_definitions,
    read_task,
};
use crate::domain::{Kind, Name, Problem, Severity};
use crate::error::{Error, Result};
use crate::stamp::Stamper;
use crate::store::FileRecord;
use crate::{limits, text};

/// The stamp of a file that could change again within one tick of a coarse file-system clock.
const UNSETTLED: i64 = 0;

/// Part of every digest, so that a new release reads every file again.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug)]
pub struct DefinitionFile {
    /// Relative to the workspace, where it is inside one.
    pub name: String,
    path: PathBuf,
    /// An error stands for a file, or a whole folder, that cannot be looked at. The stamp is taken when first needed,
    /// so that threads which share the reading share this work too. It is always taken before the text is read.
    stamp: OnceLock<Result<i64>>,
    provenance: Provenance,
}

/// How a file comes to be part of the workspace.
#[derive(Debug)]
enum Provenance {
    /// The file is in the workspace's own folder.
    Own,
    /// The file is in an included folder. The string is a digest of whatever else its reading depends on.
    Folder(Arc<WorkspaceMember>, String),
    /// A task file that its runner has listed. The path is the workspace's root.
    Tasks(PathBuf, TaskFile, TaskListing),
    /// The path is named in `include`, and cannot be included.
    Unusable,
}

/// How a file compares with its record.
pub enum Freshness {
    Same,
    /// The same text, with a stamp that is worth recording.
    Touched(FileRecord),
    Changed,
}

/// What a file holds.
pub struct Contents {
    pub record: FileRecord,
    pub readings: Vec<DefinitionReading>,
    /// A problem with the file as a whole.
    pub problem: Option<Problem>,
    /// The definition that such a problem most likely breaks.
    pub name: Option<Name>,
}

/// The YAML files at or below `start`, sorted by name. Hidden files and editors' backups are skipped.
pub fn scan(root: &Path, start: &Path) -> Vec<DefinitionFile> {
    if start.symlink_metadata().is_err() {
        return Vec::new();
    }
    let is_hidden = |path: &Path| {
        path != start
            && path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let is_yaml = |path: &Path| {
        path.extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"))
    };
    let walk = walkdir::WalkDir::new(start)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| !is_hidden(entry.path()));

    let mut files = Vec::new();
    for found in walk {
        match found {
            Ok(entry) => {
                if !entry.file_type().is_dir() && (is_yaml(entry.path()) || entry.depth() == 0) {
                    files.push(DefinitionFile::at(root, entry.into_path()));
                }
            }
            Err(error) => {
                let path = error.path().unwrap_or(start);
                let cause = match error.io_error() {
                    Some(cause) => describe(path, cause),
                    None => "it is a symlink loop".into(),
                };
                let may_hold_definitions =
                    is_yaml(path) || path == start || path.extension().is_none() || path.is_dir();
                if !is_hidden(path) && may_hold_definitions {
                    let stamp = Err(unreadable(&cause)).into();
                    files.push(DefinitionFile::new(root, path.to_owned(), stamp));
                }
            }
        }
    }
    files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    files
}

fn describe(path: &Path, cause: &std::io::Error) -> String {
    match cause.raw_os_error() {
        Some(libc::ELOOP) => "it is a symlink loop".into(),
        Some(libc::ENOENT) if path.is_symlink() => "it is a symlink to nothing".into(),
        _ => cause.to_string(),
    }
}

/// Whether the tool `name` is defined in the file of that name, as most are.
pub fn has_own_file(root: &Path, name: &Name) -> bool {
    ["yaml", "yml"].iter().any(|extension| {
        let file = DefinitionFile::at(
            root,
            root.join(Kind::Tool.folder())
                .join(format!("{name}.{extension}")),
        );
        defines(&file, name)
    })
}

/// Whether any file defines the tool `name`. It reads them all, and opens no state.
pub fn is_in_a_file(root: &Path, name: &Name) -> bool {
    let files = scan(root, &root.join(Kind::Tool.folder()));
    files.iter().any(|file| defines(file, name))
}

fn defines(file: &DefinitionFile, name: &Name) -> bool {
    let Ok(text) = file.text() else {
        return false;
    };
    let may_define = text.contains(name.as_str()) || file.name.contains(name.as_str());
    may_define
        && read_definitions(Kind::Tool, &file.name, &text)
            .iter()
            .any(|reading| reading.name.as_ref() == Some(name))
}

fn unreadable(cause: &str) -> Error {
    Error::broken(format!("cannot read it: {cause}")).hint("repair it or remove it")
}

impl Included {
    /// Every file of this kind, the workspace's own first. `names` are the tools that an included trigger's short
    /// names are looked up in.
    pub fn files(&self, root: &Path, kind: Kind, names: &BTreeSet<Name>) -> Vec<DefinitionFile> {
        let mut files = scan(root, &root.join(kind.folder()));
        for member in &self.layout.folders {
            let found = scan(root, &root.join(member.folder_of(kind)));
            if !found.is_empty() {
                let salt = member.digest(names);
                files.extend(found.into_iter().map(|file| file.of_member(member, &salt)));
            }
        }
        if kind == Kind::Tool {
            for file in &self.layout.task_files {
                if let Some(listing) = self.listings.get(&file.path) {
                    files.push(DefinitionFile::of_tasks(root, file, listing));
                }
            }
        }
        for (path, error) in &self.layout.faults {
            // A broken include is reported for triggers too, unless it is a task file, which has none.
            if kind == Kind::Tool || Runner::of_file(path).is_none() {
                files.push(DefinitionFile::of_fault(root, path, error.clone()));
            }
        }
        files
    }

    /// What the definitions in `files` can name and extend.
    pub fn tools<'a>(
        &self,
        root: &Path,
        files: impl Iterator<Item = &'a DefinitionFile>,
    ) -> Arc<IncludedTools> {
        let mut tools = self.tools_named(BTreeSet::new());
        for file in &self.layout.task_files {
            if let Some(listing) = self.listings.get(&file.path) {
                for task in task_tools(root, file, listing).into_iter().flatten() {
                    tools.names.insert(task.name.clone());
                    tools.tasks.entry(task.name.clone()).or_insert(task);
                }
            }
        }
        for file in files.filter(|file| file.is_in_included_folder()) {
            let contents = file.read(Kind::Tool, &Arc::default());
            let names = contents
                .readings
                .into_iter()
                .filter_map(|reading| reading.name);
            tools.names.extend(names);
            if contents.problem.is_some() {
                tools.names.extend(contents.name);
            }
        }
        Arc::new(tools)
    }
}

impl DefinitionFile {
    fn new(root: &Path, path: PathBuf, stamp: OnceLock<Result<i64>>) -> Self {
        Self {
            name: path
                .strip_prefix(root)
                .unwrap_or(&path)
                .to_string_lossy()
                .into_owned(),
            path,
            stamp,
            provenance: Provenance::Own,
        }
    }

    pub fn of_member(self, member: &Arc<WorkspaceMember>, digest: &str) -> Self {
        Self {
            provenance: Provenance::Folder(Arc::clone(member), digest.to_owned()),
            ..self
        }
    }

    pub fn of_tasks(root: &Path, file: &TaskFile, listing: &TaskListing) -> Self {
        Self {
            provenance: Provenance::Tasks(root.to_owned(), file.clone(), listing.clone()),
            ..Self::new(root, root.join(&file.path), Ok(UNSETTLED).into())
        }
    }

    pub fn of_fault(root: &Path, path: &str, error: Error) -> Self {
        Self {
            provenance: Provenance::Unusable,
            ..Self::new(root, root.join(path), Err(error).into())
        }
    }

    pub fn is_in_included_folder(&self) -> bool {
        matches!(self.provenance, Provenance::Folder(..))
    }

    /// The end of the file's digest, which covers what its reading depends on besides its text.
    fn salt(&self) -> &str {
        match &self.provenance {
            Provenance::Folder(_, digest) => digest,
            _ => "",
        }
    }

    pub fn at(root: &Path, path: PathBuf) -> Self {
        Self::new(root, path, OnceLock::new())
    }

    fn stamp(&self) -> &Result<i64> {
        self.stamp.get_or_init(|| {
            let stamper = Stamper::now();
            match self.path.metadata() {
                Ok(metadata) if metadata.is_file() => {
                    Ok(stamper.stamp(&metadata).unwrap_or(UNSETTLED))
                }
                Ok(_) => Err(unreadable("it is not a regular file")),
                Err(cause) => Err(unreadable(&describe(&self.path, &cause))),
            }
        })
    }

    pub fn freshness(&self, known: Option<&FileRecord>) -> Freshness {
        let Some(known) = known else {
            return Freshness::Changed;
        };
        if known.stamp != UNSETTLED
            && known.digest.ends_with(self.salt())
            && self
                .stamp()
                .as_ref()
                .is_ok_and(|stamp| *stamp == known.stamp)
        {
            return Freshness::Same;
        }
        match self.record(&self.text()) {
            record if record == *known => Freshness::Same,
            record if record.digest == known.digest => Freshness::Touched(record),
            _ => Freshness::Changed,
        }
    }

    /// The file's text. For a task file, it is a digest of everything that its tools are made from.
    pub fn text(&self) -> Result<String> {
        if let Provenance::Tasks(_, file, listing) = &self.provenance {
            let member = file.member.digest(&Default::default());
            return match &listing.fault {
                Some(fault) => Err(fault.error()),
                None => Ok(format!("{member} {}", listing.digest())),
            };
        }
        self.stamp().clone()?;
        text::read(&self.path, limits::FILE_BYTES)
    }

    pub fn read(&self, kind: Kind, tools: &Arc<IncludedTools>) -> Contents {
        let text = self.text();
        let mut context = ReadingContext {
            member: None,
            tools: Arc::clone(tools),
        };
        match &self.provenance {
            Provenance::Own => {}
            Provenance::Folder(member, _) => context.member = Some(Arc::clone(member)),
            Provenance::Tasks(..) | Provenance::Unusable => return self.read_tasks(&text),
        }
        let readings = text
            .as_ref()
            .map(|text| context.read_file(kind, &self.name, text))
            .unwrap_or_default();
        let hint = format!("write a {kind} in it, or remove it");
        let fault = match &text {
            Err(error) => Some((Severity::Error, error.clone())),
            // Editors empty a file for a moment as they save it, which must not look like a deletion.
            Ok(text) if text.trim().is_empty() => Some((
                Severity::Error,
                Error::broken("the file is empty").hint(hint),
            )),
            Ok(_) if readings.is_empty() => Some((
                Severity::Warning,
                Error::broken("the file holds only comments").hint(hint),
            )),
            Ok(_) => None,
        };
        let problem = fault.map(|(severity, error)| file_problem(&self.name, severity, error));
        Contents {
            record: self.record(&text),
            readings,
            problem,
            name: Name::parse(file_stem(&self.name))
                .and_then(|short| context.qualified(&short))
                .ok(),
        }
    }

    fn read_tasks(&self, text: &Result<String>) -> Contents {
        let mut contents = Contents {
            record: self.record(text),
            readings: Vec::new(),
            problem: None,
            name: None,
        };
        if let Err(error) = text {
            contents.problem = Some(file_problem(&self.name, Severity::Error, error.clone()));
        } else if let Provenance::Tasks(root, file, listing) = &self.provenance {
            for task in task_tools(root, file, listing) {
                match task {
                    Ok(task) => contents.readings.push(read_task(&self.name, &task)),
                    Err(error) => {
                        contents.problem = Some(file_problem(&self.name, Severity::Warning, error));
                    }
                }
            }
        }
        contents
    }

    fn record(&self, text: &Result<String>) -> FileRecord {
        match (text, self.stamp()) {
            (Ok(text), Ok(stamp)) => FileRecord {
                stamp: *stamp,
                digest: format!("{RELEASE} {}{}", text::digest(text), self.salt()),
            },
            (Err(error), _) | (_, Err(error)) => FileRecord {
                stamp: UNSETTLED,
                digest: error.message.clone(),
            },
        }
    }
}
