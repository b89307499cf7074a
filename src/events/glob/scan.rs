//! Finds what a list of globs matches at this moment.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use walkdir::WalkDir;

use super::file::{File, FileKind, FileState, StatReader};
use super::{Glob, GlobPurpose, GlobRule, MatchState};
use crate::error::{Error, Result};
use crate::stop::Stop;
use crate::{limits, parallel, sandbox};

/// Checking the `Stop` may touch the file system, so it is done only once for this many entries.
const ENTRIES_PER_CHECK: usize = 1024;

#[derive(Default)]
pub struct GlobMatches {
    /// The files and folders that match, in no order. One that two globs match may be here twice.
    pub files: Vec<File>,
    /// The folders that were entered.
    pub folders: Vec<PathBuf>,
    /// Where the globs start, and where the links lead that were followed. They need not exist.
    pub anchors: Vec<PathBuf>,
    /// The globs that match nothing.
    pub unmatched: Vec<String>,
    /// The paths that cannot be read, and that may be a match or hold one.
    pub unreadable: BTreeMap<PathBuf, Error>,
}

struct GlobWalk<'a> {
    glob: &'a Glob,
    found: &'a mut GlobMatches,
    /// Passes a matching file to the threads that call `stat`.
    hand_over: &'a mut dyn FnMut(PathBuf),
    /// For each written glob, whether it has matched anything.
    has_matched: Vec<bool>,
    /// The real path of each folder entered, with the state of the match there. No link is followed into one of these
    /// again.
    entered: HashSet<(PathBuf, MatchState)>,
    /// The links to folders that are yet to be followed, each with where it leads.
    links: BTreeMap<PathBuf, (PathBuf, MatchState)>,
    count: usize,
    stop: &'a Stop,
}

impl Glob {
    pub fn scan(&self, stop: &Stop) -> Result<GlobMatches> {
        let mut found = GlobMatches::default();
        if self.rules.is_empty() {
            return Ok(found);
        }
        let faults = Mutex::new(Vec::new());
        let stat_all = |paths: Vec<PathBuf>, files: &mut Vec<File>| {
            let mut reader = StatReader::default();
            for path in paths {
                match reader.state_of(&path) {
                    Ok(state) if state.kind == FileKind::Special => {}
                    Ok(state) => files.push(File::new(path, state)),
                    Err(cause) => faults.lock().push((path, cause)),
                }
            }
        };
        let mut files =
            parallel::in_batches(|hand_over| self.walk(&mut found, hand_over, stop), stat_all)?;
        files.append(&mut found.files);
        found.files = files;
        for (path, cause) in faults.into_inner() {
            found.note_fault(&path, &cause);
        }
        Ok(found)
    }

    fn walk(
        &self,
        found: &mut GlobMatches,
        hand_over: &mut dyn FnMut(PathBuf),
        stop: &Stop,
    ) -> Result<()> {
        let mut walk = GlobWalk {
            glob: self,
            found,
            hand_over,
            has_matched: vec![false; self.written.len()],
            entered: HashSet::new(),
            links: BTreeMap::new(),
            count: 0,
            stop,
        };
        let inclusions = || self.rules.iter().filter(|rule| !rule.is_exclusion);
        for base in BTreeSet::from_iter(inclusions().map(|rule| &rule.base)) {
            walk.start_at(base)?;
        }
        for glob in BTreeSet::from_iter(inclusions().map(|rule| rule.glob)) {
            if !walk.has_matched[glob] {
                walk.found.unmatched.push(self.written[glob].clone());
            }
        }
        Ok(())
    }
}

impl GlobMatches {
    /// Records a path as unreadable, unless it cannot hide a match: a file that has just gone, a dangling link or a
    /// loop of links.
    fn note_fault(&mut self, path: &Path, cause: &io::Error) {
        let is_absent = matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        if !is_absent && cause.raw_os_error() != Some(libc::ELOOP) {
            let why = Error::failed(format!("it cannot be read: {cause}"));
            self.unreadable.insert(path.to_owned(), why);
        }
    }
}

impl GlobWalk<'_> {
    fn start_at(&mut self, base: &Path) -> Result<()> {
        let glob = self.glob;
        let real = sandbox::destination(base);
        self.found.anchors.push(base.to_owned());
        if real != base {
            self.found.anchors.push(real.clone());
        }
        let state = match FileState::of(base) {
            Ok(state) => state,
            Err(cause) => {
                self.found.note_fault(base, &cause);
                return Ok(());
            }
        };
        let progress = glob.follow(
            base,
            state.kind == FileKind::Folder,
            |rule| rule.is_exclusion || rule.base.as_os_str() == base.as_os_str(),
            &mut |rule| self.has_matched[rule.glob] = true,
        );
        self.take(base, &real, state, progress)?;
        self.follow_links()
    }

    /// Follows links breadth first, so that a file is found by its shortest path, and always by the same one.
    fn follow_links(&mut self) -> Result<()> {
        while !self.links.is_empty() {
            for (link, target) in std::mem::take(&mut self.links) {
                if self.entered.contains(&target) {
                    // The target's files are found already. The link is listed too, so that a change of its target
                    // shows.
                    (self.hand_over)(link);
                } else {
                    let (real, progress) = target;
                    self.take(&link, &real, FileState::default(), progress)?;
                }
            }
        }
        Ok(())
    }

    /// Records a rule's base or a link's target if it matches, and enters it if it is a folder.
    fn take(
        &mut self,
        path: &Path,
        real: &Path,
        state: FileState,
        progress: MatchState,
    ) -> Result<()> {
        if self.glob.includes(&progress) && state.kind != FileKind::Special {
            self.found.files.push(File::new(path.to_owned(), state));
        }
        if state.kind == FileKind::Folder && self.glob.is_worth_entering(&progress) {
            self.enter(path, real, progress)?;
        }
        Ok(())
    }

    /// Walks the folder `top`. walkdir follows no link here, so a link that is excluded or leads to the state is
    /// never opened.
    fn enter(&mut self, top: &Path, real_top: &Path, progress: MatchState) -> Result<()> {
        let glob = self.glob;
        let real_path = |path: &Path| real_top.join(path.strip_prefix(top).unwrap_or(path));
        self.found.folders.push(top.to_owned());
        self.entered.insert((real_top.to_owned(), progress.clone()));
        // The state of the match at each folder from `top` down to the entry.
        let mut above = vec![progress];
        let mut entries = WalkDir::new(top).min_depth(1).into_iter();
        while let Some(entry) = entries.next() {
            self.count_one(top)?;
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    if let Some(cause) = error.io_error() {
                        self.found.note_fault(error.path().unwrap_or(top), cause);
                    }
                    continue;
                }
            };
            above.truncate(entry.depth());
            let folder = &above[above.len() - 1];
            let path = entry.path();
            if entry.file_type().is_symlink() {
                self.take_link(path, &real_path(path), folder)?;
                continue;
            }
            let is_folder = entry.file_type().is_dir();
            let progress = self.step(folder, path, is_folder);
            if !is_folder {
                if glob.includes(&progress) {
                    (self.hand_over)(entry.into_path());
                }
            } else if glob.is_worth_entering(&progress) && !glob.is_state(&real_path(path)) {
                if glob.includes(&progress) {
                    let file = File::new(path.to_owned(), FileState::default());
                    self.found.files.push(file);
                }
                self.entered.insert((real_path(path), progress.clone()));
                self.found.folders.push(entry.into_path());
                above.push(progress);
            } else {
                entries.skip_current_dir();
            }
        }
        Ok(())
    }

    fn take_link(&mut self, path: &Path, real_place: &Path, folder: &MatchState) -> Result<()> {
        let glob = self.glob;
        let step = |is_folder| glob.step(folder, name_of(path), is_folder, &mut |_| ());
        let matches_as_file = glob.includes(&step(false));
        if matches_as_file && glob.purpose == GlobPurpose::Outputs {
            self.step(folder, path, false);
            (self.hand_over)(path.to_owned());
            return Ok(());
        }
        if !matches_as_file && !glob.is_worth_entering(&step(true)) {
            return Ok(());
        }
        let real = sandbox::destination(real_place);
        if glob.is_state(&real) {
            return Ok(());
        }
        match FileState::of(path) {
            Ok(state) if state.kind == FileKind::Folder || matches_as_file => {
                self.found.anchors.push(real.clone());
                let progress = self.step(folder, path, state.kind == FileKind::Folder);
                if state.kind == FileKind::Folder {
                    self.links.insert(path.to_owned(), (real, progress));
                } else {
                    self.take(path, &real, state, progress)?;
                }
            }
            Ok(_) => {}
            Err(cause) => self.found.note_fault(path, &cause),
        }
        Ok(())
    }

    fn step(&mut self, folder: &MatchState, path: &Path, is_folder: bool) -> MatchState {
        let on_match = &mut |rule: &GlobRule| self.has_matched[rule.glob] = true;
        self.glob.step(folder, name_of(path), is_folder, on_match)
    }

    fn count_one(&mut self, folder: &Path) -> Result<()> {
        let limit = match self.glob.purpose {
            GlobPurpose::Arrivals => limits::WATCHED_FILES,
            GlobPurpose::Sources | GlobPurpose::Outputs => limits::SOURCE_FILES,
        };
        self.count += 1;
        if self.count.is_multiple_of(ENTRIES_PER_CHECK) {
            self.stop.check()?;
        }
        if self.count > limit {
            let error = Error::failed(format!("{} holds over {limit} files", folder.display()));
            return Err(error.hint("write a narrower pattern"));
        }
        Ok(())
    }
}

/// `Path::file_name` parses the path, which would be a tenth of a scan.
fn name_of(path: &Path) -> &OsStr {
    let bytes = path.as_os_str().as_bytes();
    let name_start = memchr::memrchr(b'/', bytes).map_or(0, |slash| slash + 1);
    OsStr::from_bytes(&bytes[name_start..])
}
