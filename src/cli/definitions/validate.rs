//! `tools validate`.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::cli::ui::{annotation, format, out, safe};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Kind, Problem, Severity};
use crate::error::{Context as _, Error, Result};
use crate::journal::{AuditScope, Journal, Setup};
use crate::text::count;
use crate::workspace::validate::{Files, ValidationReport};
use crate::workspace::{self, LocatePurpose, SETTINGS_FILE, Workspace};

#[derive(clap::Args)]
pub struct ValidateArgs {
    /// Report only on these files or folders. They are still checked against the rest of their workspace
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the problems
    #[arg(long, value_enum, default_value_t)]
    format: ValidateFormat,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum ValidateFormat {
    #[default]
    Text,
    /// Annotations for GitHub Actions
    Github,
    Json,
}

impl ValidateArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let mut whole = ValidationReport::default();
        for (root, paths) in self.by_workspace(context)? {
            let mut report = check(context, &root, &paths)?;
            // An annotation's path must start at the repository, and several workspaces must be told apart.
            if self.format == ValidateFormat::Github || !self.paths.is_empty() {
                for problem in &mut report.problems {
                    problem.file =
                        annotation::from_here(&root.join(&problem.file), &context.surroundings);
                }
            }
            whole.add(report);
        }

        let errors = whole
            .problems
            .iter()
            .filter(|problem| problem.is_error())
            .count();
        let warnings = whole.problems.len() - errors;
        if context.json() || self.format == ValidateFormat::Json {
            let mut document = json!({"problems": whole.problems, "files": whole.files, "tools": whole.tools, "triggers": whole.triggers});
            if !whole.not_checked.is_empty() {
                let files = whole.not_checked.iter().map(|(file, _)| file.as_str());
                document["not_checked"] = files.collect();
            }
            out::json(&document);
        } else {
            let show = if self.format == ValidateFormat::Github {
                annotation::line
            } else {
                |problem: &Problem| format::problem(problem) + "\n"
            };
            for problem in &whole.problems {
                out::line(show(problem));
            }
            for (file, runner) in &whole.not_checked {
                out::line(format_args!(
                    "{} was not checked, since asking {runner} could run the project's code; `tools sync` checks it",
                    safe(file)
                ));
            }
            let verdict = match (errors, warnings) {
                (0, 0) => "no problems".into(),
                _ => format!("{}, {}", count(errors, "error"), count(warnings, "warning")),
            };
            out::line(format_args!(
                "{} and {}: {verdict}",
                count(whole.tools, "tool"),
                count(whole.triggers, "trigger")
            ));
        }
        Ok(CliExit::success_if(
            errors == 0 && (warnings == 0 || !self.strict),
        ))
    }

    /// Groups the paths by workspace. A path belongs to the workspace above it, or else to the current one, or else is
    /// checked on its own.
    fn by_workspace(&self, context: &CliContext) -> Result<Vec<(PathBuf, Vec<PathBuf>)>> {
        let current = workspace::locate(
            context.directory(),
            LocatePurpose::Validate,
            &context.surroundings,
        );
        if self.paths.is_empty() {
            // In CI, having nothing to check is a failed check rather than a mistyped command.
            let root =
                current.map_err(|error| Error::failed(error.message).maybe_hint(error.hint))?;
            return Ok(vec![(root.clone(), vec![root])]);
        }
        let mut groups: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
        for given in &self.paths {
            let path = match context.directory() {
                Some(directory) if !given.exists() => real_path(context, &directory.join(given))?,
                _ => real_path(context, given)?,
            };
            let above = path
                .ancestors()
                .find(|folder| workspace::is_workspace(folder))
                .map(workspace::outermost);
            let root = above
                .or(current.clone().ok())
                .or_else(|| context.surroundings.folder().map(Path::to_owned))
                .unwrap_or_default();
            groups.entry(root).or_default().push(path);
        }
        Ok(groups.into_iter().collect())
    }
}

/// An absolute path that keeps a last symlink, since that is the name that the workspace knows.
fn real_path(context: &CliContext, path: &Path) -> Result<PathBuf> {
    path.symlink_metadata()
        .map_err(|cause| Error::usage(format!("cannot read {}: {cause}", path.display())))?;
    let absolute = context.surroundings.absolute(path)?;
    match (absolute.parent(), absolute.file_name()) {
        (Some(folder), Some(name)) => folder.canonicalize().map(|folder| folder.join(name)),
        _ => absolute.canonicalize(),
    }
    .context(|| path.display().to_string())
}

fn check(context: &CliContext, root: &Path, paths: &[PathBuf]) -> Result<ValidationReport> {
    // The process ends next, and freeing ten thousand definitions takes a tenth of its time.
    let mut files = ManuallyDrop::new(Files::read_safely(root, &context.surroundings));
    let is_everything = paths.iter().any(|path| path == root) && workspace::is_workspace(root);
    let mut wanted: BTreeSet<String> = BTreeSet::new();
    if !is_everything {
        for path in paths {
            wanted.extend(files.include(path));
        }
    }
    let mut report = files.check(&context.surroundings, Journal::schema, |file| {
        is_everything || wanted.contains(file)
    })?;
    if is_everything || wanted.contains(SETTINGS_FILE) {
        // An error is dropped here, since broken settings have been reported already.
        report
            .problems
            .extend(privacy_warnings(context, root).unwrap_or_default());
    }
    if report.files == 0 && !wanted.contains(SETTINGS_FILE) {
        let file = match paths.first() {
            Some(path) if !is_everything => path.display().to_string(),
            _ => Kind::Tool.folder().into(),
        };
        let error = Error::broken("no definition files were found")
            .hint("they end in .yaml or .yml; `tools new NAME` starts one");
        report
            .problems
            .push(workspace::file_problem(&file, Severity::Error, error));
    }
    Ok(report)
}

/// Warns of privacy settings that may not keep back what they were meant to. A vault that is not mounted cannot be
/// judged.
fn privacy_warnings(context: &CliContext, root: &Path) -> Result<Vec<Problem>> {
    let workspace = Workspace::load(root.to_owned(), &context.surroundings)?;
    let has_entries = !workspace.settings.notes_exclude.is_empty();
    let is_mounted = workspace.notes_dir().is_none_or(|folder| folder.is_dir());
    if !is_mounted || (!has_entries && workspace.settings.notes_dir.is_none()) {
        return Ok(Vec::new());
    }
    let journal = if has_entries && Journal::exists(&workspace.state_dir) {
        Journal::of(&workspace)?
    } else {
        Journal::empty(context.surroundings.clock)?
    };
    let settings = std::fs::read_to_string(root.join(SETTINGS_FILE)).unwrap_or_default();
    let line = settings
        .lines()
        .position(|line| line.starts_with("notes_exclude"))
        .unwrap_or(0)
        + 1;
    let problem = |warning| Problem {
        line,
        ..workspace::file_problem(SETTINGS_FILE, Severity::Warning, warning)
    };
    let warnings = journal.privacy_warnings(&Setup::of(&workspace)?, AuditScope::Everything)?;
    Ok(warnings.into_iter().map(problem).collect())
}
