//! Makes workspaces, and copies built-ins into them. No file of the user's is lost.

use std::path::{Path, PathBuf};

use super::builtin::{self, Builtin};
use super::file_format::write_keeping_format;
use super::validate::Files;
use super::{DOTENV_FILE, SETTINGS_FILE, Workspace, edit, include, read_settings};
use crate::domain::{Include, Kind, Problem, Word};
use crate::error::{Context, Result};
use crate::surroundings::Surroundings;
use crate::{text, yaml};

const SETTINGS: &str = include_str!("starters/settings.yaml");
const NOTES_DIR_LINE: &str = "# notes_dir: ~/notes";

/// What `init` has written.
pub struct InitReport {
    pub files: Vec<String>,
    /// Set when the folder already held daily notes.
    pub notes_dir: Option<&'static str>,
    /// What was written as `include`.
    pub included: Vec<Include>,
}

pub fn init(
    root: &Path,
    surroundings: &Surroundings,
    with_builtins: bool,
    has_daily_notes: fn(&Path) -> bool,
) -> Result<InitReport> {
    let is_new = !root.join(Kind::Tool.folder()).exists();
    for folder in Kind::ALL.iter().map(|kind| root.join(kind.folder())) {
        std::fs::create_dir_all(&folder).context(|| format!("cannot make {}", folder.display()))?;
    }
    let mut report = InitReport {
        files: Vec::new(),
        notes_dir: None,
        included: Vec::new(),
    };
    if root.join(SETTINGS_FILE).symlink_metadata().is_err() {
        let mut line = NOTES_DIR_LINE;
        if is_new && with_builtins && has_daily_notes(root) {
            report.notes_dir = Some(".");
            line = "notes_dir: .";
        }
        text::write_atomically(
            &root.join(SETTINGS_FILE),
            &SETTINGS.replace(NOTES_DIR_LINE, line),
        )?;
        report.files.push(SETTINGS_FILE.into());
    }
    if ignore_secrets(root)? {
        report.files.push(".gitignore".into());
    }
    report.files.extend(add_builtins(
        root,
        builtin::all().filter(|builtin| with_builtins && builtin.pack().is_none()),
    )?);
    report.included = include_task_files(root, surroundings)?;
    Ok(report)
}

/// Finds the project's task files and writes them as `include`. Settings that have an `include` are left as they are,
/// and so are broken ones.
fn include_task_files(root: &Path, surroundings: &Surroundings) -> Result<Vec<Include>> {
    let path = root.join(SETTINGS_FILE);
    let settings = text::read(&path, crate::limits::FILE_BYTES).unwrap_or_default();
    let is_broken = read_settings(root).1.iter().any(Problem::is_error);
    if is_broken || !path.is_file() || settings.lines().any(|line| line.starts_with("include:")) {
        return Ok(Vec::new());
    }
    let taken = Files::read(root)
        .defined()
        .into_iter()
        .filter(|defined| defined.kind == Kind::Tool)
        .map(|defined| defined.name)
        .collect();
    let includes = include::discover(root, surroundings, taken);
    if !includes.is_empty() {
        let items: Vec<String> = includes.iter().map(as_yaml).collect();
        let edited = yaml::edit::with_inline_field(
            &settings,
            "include",
            &format!("[{}]", items.join(", ")),
        )?;
        write_keeping_format(&path, &edited)?;
    }
    Ok(includes)
}

fn as_yaml(include: &Include) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "./_-".contains(letter);
    let mut path = include.path.clone();
    if !path.chars().all(is_plain) {
        path = serde_json::Value::from(path).to_string();
    }
    match &include.namespace {
        Some(namespace) => format!("{{path: {path}, as: {namespace}}}"),
        None => path,
    }
}

/// Copies the built-ins whose names are not taken, and returns the files written.
pub fn add_builtins(root: &Path, builtins: impl Iterator<Item = Builtin>) -> Result<Vec<String>> {
    let taken = Files::read(root).defined();
    let is_free = |builtin: &Builtin| {
        root.join(builtin.file()).symlink_metadata().is_err()
            && !taken.iter().any(|defined| {
                defined.kind == builtin.kind() && defined.name.as_str() == builtin.name()
            })
    };
    let mut written = Vec::new();
    for builtin in builtins.filter(is_free) {
        text::write_atomically(&root.join(builtin.file()), &builtin.copy())?;
        written.push(builtin.file());
    }
    Ok(written)
}

/// Like `add_builtins`, and goes on to what the added ones call.
pub fn add_with_callees(root: &Path, mut builtins: Vec<Builtin>) -> Result<()> {
    while let Some(builtin) = builtins.pop() {
        if !add_builtins(root, std::iter::once(builtin))?.is_empty() {
            builtins.extend(builtin.calls());
        }
    }
    Ok(())
}

/// Writes a built-in whose name nothing defines. If a file is in its way, keeps a copy of that and returns the copy's
/// path.
pub fn restore(workspace: &Workspace, builtin: Builtin) -> Result<Option<PathBuf>> {
    let path = workspace.root.join(builtin.file());
    let copy = if path.exists() {
        Some(edit::keep_copy(workspace, &path)?)
    } else {
        None
    };
    text::write_atomically(&path, &builtin.copy())?;
    Ok(copy)
}

/// Adds `.env` to `.gitignore`, keeping the rest byte for byte. Returns false if it was there already.
pub(super) fn ignore_secrets(root: &Path) -> Result<bool> {
    use std::io::Write;
    let path = root.join(".gitignore");
    let bytes = text::read_bytes(&path, crate::limits::VALUE_BYTES).unwrap_or_default();
    let existing = String::from_utf8_lossy(&bytes);
    if existing
        .lines()
        .any(|line| line.trim().trim_start_matches(['/', '\u{feff}']) == DOTENV_FILE)
    {
        return Ok(false);
    }
    let start = if existing.is_empty() || existing.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    let append = || {
        text::open_with(std::fs::File::options().append(true).create(true), &path)?
            .write_all(format!("{start}{DOTENV_FILE}\n").as_bytes())
    };
    append().context(|| format!("cannot write {}", path.display()))?;
    Ok(true)
}
