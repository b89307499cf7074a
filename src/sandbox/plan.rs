//! Works out what one sandboxed tool may reach, and checks paths against that.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::case::is_inside;
use super::paths::{ResolvedPath, intersect, is_within};
use super::system;
use crate::error::{Context, Error, Result};

/// The paths that every sandbox may read, because programs need them in order to start. Of /proc, these are only the parts
/// that describe the machine, not its processes.
pub(super) static SYSTEM_PATHS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let programs = [
        "/usr",
        "/bin",
        "/sbin",
        "/lib",
        "/lib32",
        "/lib64",
        "/opt",
        "/nix/store",
        "/etc",
    ];
    // These two are often links into /run.
    let settings = ["/etc/resolv.conf", "/etc/localtime"];
    let machine = [
        "/proc/cpuinfo",
        "/proc/meminfo",
        "/proc/stat",
        "/proc/loadavg",
        "/sys/devices/system/cpu",
    ];
    programs
        .iter()
        .chain(&settings)
        .chain(&machine)
        .map(|path| ResolvedPath::of(Path::new(path)).end)
        .collect()
});

/// What a definition asks for.
pub struct SandboxGrant {
    /// The folder that the tool may always write, which is also its home.
    pub own_folder: PathBuf,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: bool,
    /// Paths that are out of reach even inside a granted folder. `own_folder` may lie within one of these.
    pub hidden: Vec<PathBuf>,
}

/// A grant with its links resolved, cut down to what the calling tool has.
#[derive(Debug, Clone, PartialEq)]
pub struct SandboxPlan {
    pub own_folder: PathBuf,
    /// The readable paths, which include the writable ones.
    pub(super) read: Vec<PathBuf>,
    pub(super) write: Vec<PathBuf>,
    pub(super) hidden: Vec<PathBuf>,
    pub(super) network: bool,
}

impl SandboxPlan {
    /// Fails with `Denied` where the sandbox cannot be enforced.
    pub fn new(grant: SandboxGrant, parent: Option<&SandboxPlan>) -> Result<Self> {
        system::support()?;
        Self::resolve(grant, parent)
    }

    /// Like `new`, without asking whether this machine can enforce the plan.
    pub fn resolve(grant: SandboxGrant, parent: Option<&Self>) -> Result<Self> {
        let own_folder = ResolvedPath::of(&grant.own_folder).end;
        let reads = resolve_all(&grant.read);
        let writes = resolve_all(&grant.write);
        let mut read = [ends(&reads), ends(&writes)].concat();
        let mut write = ends(&writes);
        let writable = [&write[..], std::slice::from_ref(&own_folder)].concat();
        refuse_planted_links(reads.iter().chain(&writes), &writable)?;

        let mut hidden = ends(&resolve_all(&grant.hidden));
        // Where `.env` is a link, the link must be as safe from replacement as its target is from reading.
        let place =
            |path: &PathBuf| Some(ResolvedPath::of(path.parent()?).end.join(path.file_name()?));
        hidden.extend(grant.hidden.iter().filter_map(place));

        if let Some(parent) = parent {
            read = intersect(&read, &parent.read);
            write = intersect(&write, &parent.write);
            hidden.extend_from_slice(&parent.hidden);
        }
        let network = grant.network && parent.is_none_or(|parent| parent.network);
        Ok(Self {
            own_folder,
            read,
            write,
            hidden,
            network,
        })
    }

    pub fn check_read(&self, path: &Path) -> Result<()> {
        let end = ResolvedPath::of(path).end;
        self.check(
            &end,
            is_within(&end, &self.read) || is_within(&end, &SYSTEM_PATHS),
            "reading",
            "read",
        )
    }

    pub fn check_write(&self, path: &Path) -> Result<()> {
        let end = ResolvedPath::of(path).end;
        self.check(&end, is_within(&end, &self.write), "writing", "write")
    }

    pub fn check_network(&self) -> Result<()> {
        if self.network {
            return Ok(());
        }
        Err(Error::denied("the sandbox does not allow the network")
            .hint("set `sandbox.network: true`, on any sandboxed caller too"))
    }

    fn check(&self, path: &Path, is_granted: bool, doing: &str, field: &str) -> Result<()> {
        if self.admits(path, is_granted) {
            return Ok(());
        }
        let hint = if is_within(path, &self.hidden) {
            "a sandboxed tool never sees `.env` or the state folder".into()
        } else {
            format!("add it to `sandbox.{field}`, on any sandboxed caller too")
        };
        Err(Error::denied(format!(
            "the sandbox does not allow {doing} {}",
            path.display()
        ))
        .hint(hint))
    }

    /// Whether the tool may reach `path`, which must have no links in it. `is_granted` says whether a grant covers it.
    pub(super) fn admits(&self, path: &Path, is_granted: bool) -> bool {
        is_inside(path, &self.own_folder) || (is_granted && !is_within(path, &self.hidden))
    }

    pub fn temporary_folder(&self) -> PathBuf {
        self.own_folder.join(".tmp")
    }

    pub fn make_folders(&self) -> Result<()> {
        let make = |folder: &Path| DirBuilder::new().recursive(true).mode(0o700).create(folder);
        make(&self.own_folder)
            .context(|| format!("cannot create {}", self.own_folder.display()))?;
        // This fails if the tool has put a file in the folder's place, which harms only the tool.
        let _ = make(&self.temporary_folder());
        Ok(())
    }

    /// Makes `command` enter the sandbox just before its program starts.
    pub fn confine(&self, command: &mut Command) -> Result<()> {
        system::confine(self, command)
    }
}

fn resolve_all(paths: &[PathBuf]) -> Vec<ResolvedPath> {
    paths.iter().map(|path| ResolvedPath::of(path)).collect()
}

fn ends(paths: &[ResolvedPath]) -> Vec<PathBuf> {
    paths.iter().map(|path| path.end.clone()).collect()
}

/// Refuses a granted path that leaves a writable folder through a link in that folder. The tool could have made the link,
/// to widen its own next run.
fn refuse_planted_links<'a>(
    granted: impl Iterator<Item = &'a ResolvedPath>,
    writable: &[PathBuf],
) -> Result<()> {
    for path in granted {
        for link in &path.links {
            let mut holders = writable.to_vec();
            holders.retain(|root| is_inside(link, root));
            if !holders.is_empty() && !is_within(&path.end, &holders) {
                let message = format!(
                    "{} is a link that the sandboxed tool could have made",
                    link.display()
                );
                return Err(Error::denied(message)
                    .hint("name its target in `sandbox`, if you mean to grant that"));
            }
        }
    }
    Ok(())
}
