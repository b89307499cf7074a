//! Turns a plan's paths into a Landlock ruleset.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use nix::fcntl::{self, OFlag};
use nix::sys::stat::Mode;

use crate::error::{Error, Result};
use crate::sandbox::paths::is_within;
use crate::sandbox::plan::SYSTEM_PATHS;
use crate::sandbox::{SandboxPlan, is_inside, unavailable};

/// The newest rights in use. On an older kernel the crate leaves out those it lacks, and `filter` makes up for them.
const RIGHTS: ABI = ABI::V6;
const DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];

pub fn ruleset(plan: &SandboxPlan) -> Result<OwnedFd> {
    if let Some(missing) = plan
        .write
        .iter()
        .find(|path| !path.exists() && !is_within(path, &plan.hidden))
    {
        return Err(Error::failed(format!(
            "`sandbox.write` names {}, which does not exist",
            missing.display()
        ))
        .hint("create it first, or grant the folder that will hold it"));
    }
    let ruleset = build(plan).map_err(|cause| unavailable(&cause.to_string()))?;
    Option::<OwnedFd>::from(ruleset).ok_or_else(|| unavailable("Landlock made no ruleset"))
}

fn build(plan: &SandboxPlan) -> Result<RulesetCreated, RulesetError> {
    let read = AccessFs::from_read(RIGHTS);
    let all = AccessFs::from_all(RIGHTS);
    let write = all & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let mut ruleset = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(RIGHTS))?
        .create()?;

    allow(&mut ruleset, &plan.own_folder, write)?;
    for device in DEVICES {
        allow(&mut ruleset, Path::new(device), write)?;
    }
    for path in SYSTEM_PATHS.iter().chain(&plan.read) {
        allow_around(&mut ruleset, path, read, &plan.hidden)?;
    }
    for path in &plan.write {
        allow_around(&mut ruleset, path, write, &plan.hidden)?;
    }
    Ok(ruleset)
}

/// Allows `path` except for what is hidden. Landlock has no rule that denies, so a folder that holds something hidden is
/// allowed entry by entry.
fn allow_around(
    ruleset: &mut RulesetCreated,
    path: &Path,
    rights: BitFlags<AccessFs>,
    hidden: &[PathBuf],
) -> Result<(), RulesetError> {
    if is_within(path, hidden) {
        return Ok(());
    }
    if !hidden.iter().any(|secret| is_inside(secret, path)) {
        return allow(ruleset, path, rights);
    }
    allow(ruleset, path, AccessFs::ReadDir.into())?;
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        allow_around(ruleset, &entry.path(), rights, hidden)?;
    }
    Ok(())
}

/// Adds one rule. A missing path gets none. Nor does a link, since what counts is whether its target is allowed.
fn allow(
    ruleset: &mut RulesetCreated,
    path: &Path,
    rights: BitFlags<AccessFs>,
) -> Result<(), RulesetError> {
    let Ok(file) = open_handle(path, libc::O_NOFOLLOW) else {
        return Ok(());
    };
    let Ok(metadata) = file.metadata() else {
        return Ok(());
    };
    let kind = metadata.file_type();
    let rights = if kind.is_dir() {
        rights
    } else {
        rights & AccessFs::from_file(RIGHTS)
    };
    if !kind.is_symlink() && !rights.is_empty() {
        ruleset.add_rule(PathBeneath::new(file, rights))?;
    }
    Ok(())
}

/// Opens a handle to a file, with no access to its content. `OpenOptions` cannot do that: it drops `O_PATH`, which musl
/// counts as an access mode.
pub fn open_handle(path: &Path, flags: i32) -> std::io::Result<File> {
    let flags = OFlag::O_PATH | OFlag::O_CLOEXEC | OFlag::from_bits_retain(flags);
    Ok(fcntl::open(path, flags, Mode::empty())?.into())
}
