//! Notices changes to the sources of a run's tools. A notification only prompts a scan, and the files' stamps decide.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::bell::Bell;
use crate::cli::console::{SourceFiles, WatchedRun};
use crate::cli::ui::{out, safe};
use crate::error::Result;
use crate::events::glob::{File, FileKind, Glob};
use crate::events::notifier::Notifier;
use crate::pipeline::ToolGlobs;
use crate::stop::Stop;
use crate::text;
use crate::workspace::Workspace;

/// How long the files must rest, since an editor or a checkout writes several.
const QUIET: Duration = Duration::from_millis(100);
/// A network folder gives no notifications, so the files are also scanned now and then.
const LEAST_PAUSE: Duration = Duration::from_secs(2);
/// The pause between scans is this many times as long as a scan, so the load is the same for any number of files.
const PAUSE_PER_SCAN: u32 = 1000;
/// The same ratio when there are no notifications at all.
const PAUSE_PER_SCAN_WHEN_POLLING: u32 = 10;
/// Seconds to wait before the next run, by the number of runs in a row during which a file has changed. Nothing says
/// who wrote a file, but a tool writes only while it runs and a person at any time, so the wait gives a person time to
/// change it again. Past the last entry, the change counts as the tool's own write.
const PAUSES_BY_STREAK: [u64; 5] = [0, 0, 2, 10, 60];

pub struct SourceWatcher<'a> {
    workspace: &'a Workspace,
    watched: BTreeMap<ToolGlobs, WatchedFiles>,
    /// Where the globs start, the scripts, and the targets of links.
    anchors: BTreeSet<PathBuf>,
    notifier: Option<Notifier>,
    bell: Bell,
    next_scan: Instant,
    /// During how many runs in a row each file has changed. The `new_files` share one count, under `None`.
    streaks: BTreeMap<Option<PathBuf>, usize>,
    /// The files that first appeared during a run.
    new_files: BTreeSet<PathBuf>,
    stop: &'a Stop,
}

/// The files of one tool. A broken glob is `None` here, since the run reports it.
struct WatchedFiles {
    sources: Option<Glob>,
    generates: Option<Glob>,
    files: BTreeMap<PathBuf, (FileKind, u64)>,
}

impl<'a> SourceWatcher<'a> {
    pub fn new(workspace: &'a Workspace, all_globs: Vec<ToolGlobs>, stop: &'a Stop) -> Self {
        let bell = Bell::default();
        let notifier = Notifier::new(bell.clone()).inspect_err(|why| report_polling(&why.message));
        let mut changes = Self {
            workspace,
            watched: BTreeMap::new(),
            anchors: BTreeSet::new(),
            notifier: notifier.ok(),
            bell,
            next_scan: Instant::now(),
            streaks: BTreeMap::new(),
            new_files: BTreeSet::new(),
            stop,
        };
        for tool_globs in all_globs {
            changes.add(tool_globs, Vec::new());
        }
        changes.scan();
        changes
    }

    /// How long the next run may wait, given what changed during the one that has just ended. `found` has the files as
    /// each tool found them, so what a dependency wrote before that is no change.
    pub fn pause_after_run(&mut self, found: SourceFiles) -> Duration {
        self.set_baseline(found);
        let known: BTreeSet<PathBuf> = self
            .watched
            .values()
            .flat_map(|watched| watched.files.keys())
            .cloned()
            .collect();
        let mut changed = self.scan();
        changed.retain(|path| !self.is_output(path));

        let earlier = std::mem::take(&mut self.streaks);
        let mut shortest: Option<(usize, PathBuf)> = None;
        for path in changed {
            if !known.contains(&path) {
                self.new_files.insert(path.clone());
            }
            let key = (!self.new_files.contains(&path)).then(|| path.clone());
            let streak = earlier.get(&key).unwrap_or(&0) + 1;
            self.streaks.insert(key, streak);
            if shortest.as_ref().is_none_or(|(least, _)| streak < *least) {
                shortest = Some((streak, path));
            }
        }
        if !self.streaks.contains_key(&None) {
            self.new_files.clear();
        }

        let Some((streak, path)) = shortest else {
            return Duration::MAX;
        };
        let pause = PAUSES_BY_STREAK.get(streak - 1).copied();
        if pause != Some(0) {
            self.report_streak(&path, streak, pause);
        }
        pause.map_or(Duration::MAX, Duration::from_secs)
    }

    fn report_streak(&self, path: &Path, streak: usize, pause: Option<u64>) {
        let name = path.strip_prefix(&self.workspace.root).unwrap_or(path);
        let name = safe(&name.to_string_lossy()).to_string();
        let what = if self.new_files.contains(path) {
            format!("a new file such as {name}")
        } else {
            name
        };
        let so = match pause {
            Some(seconds) => format!("the next waits for {seconds} seconds"),
            None => "it is taken for the tool's own write".into(),
        };
        out::stderr_line(format_args!(
            "{what} changed during each of the last {streak} runs, so {so}"
        ));
        out::hint("if the tool writes it, name it in `generates`; if not, save it again");
    }

    /// Takes the files as the run found them, as the state that the next scan is compared with.
    pub fn set_baseline(&mut self, found: SourceFiles) {
        for (tool_globs, files) in found {
            // Before a tool has run, its scripts are not known.
            let mut guess = tool_globs.clone();
            guess.scripts.clear();
            self.watched.remove(&guess);
            self.add(tool_globs, files);
        }
    }

    /// Cancels the run when a source changes, and gives that file. Only the tools that the run has reached count, since
    /// the others will see the change anyway.
    pub fn end_on_change(&self, run: &WatchedRun) -> Option<PathBuf> {
        let mut reached = Self::new(self.workspace, Vec::new(), self.stop);
        loop {
            run.stop.sleep(QUIET).ok()?;
            for (tool_globs, files) in &*run.sources.lock() {
                if !reached.watched.contains_key(tool_globs) {
                    reached.add(tool_globs.clone(), files.clone());
                    reached.next_scan = Instant::now();
                }
            }
            if Instant::now() < reached.next_scan && !reached.has_notifications() {
                continue;
            }
            let changed = reached.scan();
            let is_source = |path: &PathBuf| !self.is_output(path) && !reached.is_output(path);
            if let Some(path) = changed.into_iter().find(is_source) {
                run.stop.cancel();
                return Some(path);
            }
        }
    }

    /// Returns once the files have changed, or `longest` has passed, and they have come to rest.
    pub fn wait(&mut self, longest: Duration) -> Result<()> {
        let stop = self.stop;
        let paths: BTreeSet<&PathBuf> = self
            .watched
            .values()
            .flat_map(|watched| &watched.files)
            .filter(|(_, (kind, _))| *kind != FileKind::Folder)
            .map(|(path, _)| path)
            .collect();
        let files = text::count(paths.len(), "file");
        out::stderr_line(format_args!("watching {files}; Ctrl-C ends it"));
        let start = Instant::now();
        let mut has_changed = false;
        while !has_changed && let Some(left) = longest.checked_sub(start.elapsed()) {
            let pause = self.next_scan.saturating_duration_since(Instant::now());
            stop.wait(&self.bell, pause.min(left))?;
            if pause.is_zero() || self.has_notifications() {
                has_changed = self.scan_between_runs();
            } else {
                // Sleeping keeps a busy file that is not a source from waking this thread all the time.
                stop.sleep(QUIET)?;
            }
        }
        loop {
            stop.sleep(QUIET)?;
            if !self.scan_between_runs() {
                return Ok(());
            }
        }
    }

    /// Whether a file has changed. The tool is not running, so such a change is not its own, and ends that file's
    /// streak.
    fn scan_between_runs(&mut self) -> bool {
        let changed = self.scan();
        for path in &changed {
            self.streaks.remove(&Some(path.clone()));
            self.new_files.remove(path);
        }
        !changed.is_empty()
    }

    fn add(&mut self, tool_globs: ToolGlobs, files: Vec<File>) {
        let watched = WatchedFiles {
            sources: tool_globs.source_glob(self.workspace).ok(),
            generates: tool_globs.output_glob(self.workspace).ok(),
            files: by_path(files),
        };
        self.watched.insert(tool_globs, watched);
    }

    fn is_output(&self, path: &Path) -> bool {
        let mut globs = self.watched.values().flat_map(|watched| &watched.generates);
        globs.any(|glob| glob.matches(path) || (glob.concerns(path) && path.is_dir()))
    }

    /// Whether a notification has come that may concern a source.
    fn has_notifications(&self) -> bool {
        let Some(notifier) = &self.notifier else {
            return false;
        };
        let matters = |path: &PathBuf| {
            let mut globs = self.watched.values().flat_map(|watched| &watched.sources);
            let next_anchor = self.anchors.range(path.clone()..).next();
            next_anchor.is_some_and(|anchor| anchor.starts_with(path))
                || globs.any(|glob| glob.concerns(path))
        };
        let changes = notifier.take_changes();
        changes.is_incomplete || changes.paths.iter().any(matters)
    }

    /// Returns the files that have changed since the last scan.
    fn scan(&mut self) -> BTreeSet<PathBuf> {
        let start = Instant::now();
        if let Some(notifier) = &self.notifier {
            notifier.take_changes();
        }
        let mut changed = BTreeSet::new();
        let mut folders = BTreeSet::new();
        self.anchors.clear();
        for (tool_globs, watched) in &mut self.watched {
            let found = watched
                .sources
                .as_ref()
                .and_then(|glob| glob.scan(self.stop).ok());
            let mut found = found.unwrap_or_default();
            found.files.extend(tool_globs.script_files());
            folders.extend(found.folders);
            self.anchors.extend(found.anchors);
            self.anchors.extend(tool_globs.scripts.iter().cloned());
            let before = std::mem::replace(&mut watched.files, by_path(found.files));
            for (one, other) in [(&before, &watched.files), (&watched.files, &before)] {
                let differing = one
                    .iter()
                    .filter(|(path, state)| other.get(*path) != Some(state));
                changed.extend(differing.map(|(path, _)| path.clone()));
            }
        }

        // An anchor may be replaced, or may not exist yet, and only the folder above it is notified of that.
        for anchor in &self.anchors {
            let above = anchor.ancestors().skip(1).find(|folder| folder.is_dir());
            folders.extend(above.map(Path::to_owned));
        }

        let taken = start.elapsed();
        let pause = match self
            .notifier
            .as_mut()
            .map(|notifier| notifier.watch(&folders))
        {
            Some(Ok(true)) => Duration::ZERO,
            Some(Ok(false)) => LEAST_PAUSE.max(taken * PAUSE_PER_SCAN),
            Some(Err(why)) => {
                report_polling(&why.message);
                self.notifier = None;
                Duration::ZERO
            }
            None => QUIET.max(taken * PAUSE_PER_SCAN_WHEN_POLLING),
        };
        self.next_scan = Instant::now() + pause;
        changed
    }
}

fn by_path(files: Vec<File>) -> BTreeMap<PathBuf, (FileKind, u64)> {
    let entry = |file: File| (file.path, (file.state.kind, file.stamp));
    files.into_iter().map(entry).collect()
}

fn report_polling(why: &str) {
    out::stderr_line(format_args!("{why}, so the files are polled"));
}
