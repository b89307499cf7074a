//! The one matcher for `sources`, `generates` and `watch`.
//!
//! The matcher takes a path one name at a time, so it knows at each folder whether anything below can match.

mod file;
mod scan;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub use file::{File, FileKind, FileState};
pub use scan::GlobMatches;

use crate::domain::glob::{self, GlobSegment, Pattern};
use crate::error::{Error, Result};
use crate::sandbox;
use crate::workspace::Workspace;

/// What the matches are for. This decides how links and hidden files are treated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GlobPurpose {
    /// A tool's `sources`. A link counts as the file that it leads to.
    Sources,
    /// A tool's `generates`. A link is itself the output, unless a glob names it with no wildcard.
    Outputs,
    /// A trigger's `watch`, which wants finished files: no backups, nothing hidden that the glob does not name, and
    /// nothing from a folder that only a wildcard matched.
    Arrivals,
}

/// A list of globs, of which the last that matches a file decides.
pub struct Glob {
    purpose: GlobPurpose,
    written: Vec<String>,
    rules: Vec<GlobRule>,
    /// The state folder with links resolved. `None` if the workspace lies within it.
    state_dir: Option<PathBuf>,
}

/// One alternative of one glob.
struct GlobRule {
    /// The index of its glob in `Glob::written`.
    glob: usize,
    is_exclusion: bool,
    /// The absolute path that holds every match.
    base: PathBuf,
    /// One for each name of a matching path, starting at the root of the file system.
    segments: Vec<GlobSegment>,
    matches_files: bool,
    matches_folders: bool,
}

/// How far the rules have come along a path.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct MatchState {
    /// The index of each rule that may match further down, with the index of its next segment.
    open: Vec<(usize, usize)>,
    /// The last rule that matched this path or a folder above it.
    deciding: Option<usize>,
}

impl GlobRule {
    /// As in a shell, the disk decides whether case matters in a plain name, and it always matters to a wildcard.
    fn segment_matches(&self, segment: &GlobSegment, name: &OsStr) -> bool {
        match segment {
            GlobSegment::Name(own) => sandbox::is_same_name(&self.base, own, name),
            _ => segment.matches(name),
        }
    }
}

impl Glob {
    /// The pattern of a trigger's `watch`.
    pub fn of_watch(workspace: &Workspace, pattern: &str) -> Result<Self> {
        let globs = [pattern.to_owned()];
        Self::new(workspace, &globs, GlobPurpose::Arrivals, |path| {
            workspace.path(path)
        })
    }

    /// `resolve` makes a written path absolute.
    pub fn new(
        workspace: &Workspace,
        globs: &[String],
        purpose: GlobPurpose,
        resolve: impl Fn(&str) -> PathBuf,
    ) -> Result<Self> {
        let state_dir = sandbox::destination(&workspace.state_dir);
        let holds_workspace =
            sandbox::is_inside(&sandbox::destination(&workspace.root), &state_dir);
        let mut glob = Self {
            purpose,
            written: globs.to_vec(),
            rules: Vec::new(),
            state_dir: (!holds_workspace).then_some(state_dir),
        };
        for index in 0..globs.len() {
            glob.add_rules(index, &resolve)?;
        }
        Ok(glob)
    }

    fn add_rules(&mut self, index: usize, resolve: impl Fn(&str) -> PathBuf) -> Result<()> {
        let mut text = self.written[index].as_str();
        let is_exclusion = text.starts_with('!') && self.purpose != GlobPurpose::Arrivals;
        if is_exclusion {
            // `!folder/**` becomes `!folder`, so that the scan need not enter the folder.
            text = text[1..].trim_end_matches("/**/*").trim_end_matches("/**");
        }
        let mut patterns = glob::parse(text)?;
        // A template may expand to a file's name, in which braces and backslashes are plain characters.
        if text.contains(['{', '\\']) && resolve(text).exists() {
            patterns.push(Pattern::literal(text));
        }
        let was_trimmed = is_exclusion && text.len() + 1 < self.written[index].len();
        for pattern in patterns {
            let base: PathBuf = resolve(&pattern.base).components().collect();
            if !is_exclusion && self.is_state(&sandbox::destination(&base)) {
                let error = format!("`{text}` is in the state folder, which is never read");
                return Err(Error::broken(error));
            }
            let is_for_folders = pattern.is_for_folders || was_trimmed;
            let matches_folders =
                self.purpose != GlobPurpose::Arrivals || pattern.rest.is_empty() || is_for_folders;
            let names = base.iter().map(|name| GlobSegment::Name(name.to_owned()));
            self.rules.push(GlobRule {
                glob: index,
                is_exclusion,
                segments: names.chain(pattern.rest).collect(),
                base,
                matches_files: !is_for_folders,
                matches_folders,
            });
        }
        Ok(())
    }

    /// Whether `real`, a path with no links in it, is in the state folder. The sandboxes' folders there do not count,
    /// as they hold the tools' own files.
    fn is_state(&self, real: &Path) -> bool {
        self.state_dir.as_ref().is_some_and(|state_dir| {
            sandbox::is_inside(real, state_dir)
                && !sandbox::is_inside(real, &state_dir.join("sandbox"))
        })
    }

    pub fn matches(&self, file: &Path) -> bool {
        self.includes(&self.follow(file, false, |_| true, &mut |_| ()))
    }

    /// Whether a file or a folder at this path would match, or could hold a match.
    pub fn concerns(&self, path: &Path) -> bool {
        self.is_worth_entering(&self.follow(path, true, |_| true, &mut |_| ()))
            || self.matches(path)
    }

    fn includes(&self, progress: &MatchState) -> bool {
        let rule = progress.deciding.map(|rule| &self.rules[rule]);
        rule.is_some_and(|rule| !rule.is_exclusion)
    }

    fn is_worth_entering(&self, progress: &MatchState) -> bool {
        let could_win =
            |rule: usize| !self.rules[rule].is_exclusion && Some(rule) > progress.deciding;
        self.includes(progress) || progress.open.iter().any(|(rule, _)| could_win(*rule))
    }

    /// Matches an absolute path, name by name, against the rules that `is_wanted` selects.
    fn follow(
        &self,
        path: &Path,
        is_folder: bool,
        is_wanted: impl Fn(&GlobRule) -> bool,
        on_match: &mut dyn FnMut(&GlobRule),
    ) -> MatchState {
        let mut progress = MatchState::default();
        for (index, rule) in self.rules.iter().enumerate() {
            if is_wanted(rule) {
                progress.open.push((index, 0));
            }
        }
        let mut names = path.iter().peekable();
        while let Some(name) = names.next() {
            let is_folder = is_folder || names.peek().is_some();
            progress = self.step(&progress, name, is_folder, on_match);
        }
        progress
    }

    /// Advances the match from a folder, whose state is `above`, to its entry `name`.
    fn step(
        &self,
        above: &MatchState,
        name: &OsStr,
        is_folder: bool,
        on_match: &mut dyn FnMut(&GlobRule),
    ) -> MatchState {
        let mut progress = MatchState {
            open: Vec::new(),
            deciding: above.deciding,
        };
        let bytes = name.as_encoded_bytes();
        let is_watch = self.purpose == GlobPurpose::Arrivals;
        let is_backup = is_watch && bytes.ends_with(b"~") && !self.written[0].ends_with('~');
        if is_backup || (is_watch && bytes.starts_with(b".")) {
            progress.deciding = None;
        }
        for &(index, next) in &above.open {
            let rule = &self.rules[index];
            let segment = &rule.segments[next];
            let is_last = next + 1 == rule.segments.len();
            let is_right_kind = if !is_last {
                is_folder
            } else if is_folder {
                rule.matches_folders
            } else {
                rule.matches_files
            };
            let is_passed_over = is_backup && !matches!(segment, GlobSegment::Name(_));
            if !is_right_kind || is_passed_over || !rule.segment_matches(segment, name) {
                continue;
            }
            if is_last {
                progress.deciding = progress.deciding.max(Some(index));
                on_match(rule);
                continue;
            }
            let mut next = match segment {
                GlobSegment::AnyDepth => next,
                _ => next + 1,
            };
            progress.open.push((index, next));
            // `**` may stand for no folder at all.
            while matches!(rule.segments[next], GlobSegment::AnyDepth) {
                next += 1;
                progress.open.push((index, next));
            }
        }
        if is_folder {
            progress.open.sort_unstable();
            progress.open.dedup();
        }
        progress
    }
}
