//! What one sandboxed tool may reach.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::paths::{Route, intersect, is_within};
use super::system;
use crate::error::{Context, Error, Result};

/// What programs need in order to start. Of /proc, only the parts that describe the machine, not its processes.
pub(super) static SYSTEM: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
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
        .map(|path| Route::of(Path::new(path)).end)
        .collect()
});

/// What a definition asks for.
pub struct Grant {
    pub own_folder: PathBuf,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: bool,
    /// Out of reach even inside a granted folder. `own_folder` may lie within one of these.
    pub hidden: Vec<PathBuf>,
}

/// A grant with its links resolved, cut down to what the calling tool has.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub own_folder: PathBuf,
    /// Includes `write`.
    pub(super) read: Vec<PathBuf>,
    pub(super) write: Vec<PathBuf>,
    pub(super) hidden: Vec<PathBuf>,
    pub(super) network: bool,
}

impl Plan {
    /// Fails with `Denied` where the sandbox cannot be enforced.
    pub fn new(grant: Grant, parent: Option<&Plan>) -> Result<Self> {
        system::support()?;
        Self::resolve(grant, parent)
    }

    pub fn resolve(grant: Grant, parent: Option<&Self>) -> Result<Self> {
        let own_folder = Route::of(&grant.own_folder).end;
        let routes =
            |paths: &[PathBuf]| paths.iter().map(|path| Route::of(path)).collect::<Vec<_>>();
        let ends = |routes: &[Route]| {
            routes
                .iter()
                .map(|route| route.end.clone())
                .collect::<Vec<_>>()
        };
        let (reads, writes) = (routes(&grant.read), routes(&grant.write));
        let (mut read, mut write) = ([ends(&reads), ends(&writes)].concat(), ends(&writes));
        refuse_planted_links(
            reads.iter().chain(&writes),
            &[&write[..], std::slice::from_ref(&own_folder)].concat(),
        )?;

        let mut hidden = ends(&routes(&grant.hidden));
        // Where `.env` is a link, the link must be as safe from replacement as its target is from reading.
        let place = |path: &PathBuf| Some(Route::of(path.parent()?).end.join(path.file_name()?));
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
        let end = Route::of(path).end;
        self.check(
            &end,
            is_within(&end, &self.read) || is_within(&end, &SYSTEM),
            "reading",
            "read",
        )
    }

    pub fn check_write(&self, path: &Path) -> Result<()> {
        let end = Route::of(path).end;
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
        let hint = match is_within(path, &self.hidden) {
            true => "a sandboxed tool never sees `.env` or the state folder".into(),
            false => format!("add it to `sandbox.{field}`, on any sandboxed caller too"),
        };
        Err(Error::denied(format!(
            "the sandbox does not allow {doing} {}",
            path.display()
        ))
        .hint(hint))
    }

    /// For a path with no links in it.
    pub(super) fn admits(&self, path: &Path, is_granted: bool) -> bool {
        path.starts_with(&self.own_folder) || (is_granted && !is_within(path, &self.hidden))
    }

    pub fn temporary_folder(&self) -> PathBuf {
        self.own_folder.join(".tmp")
    }

    pub fn make_folders(&self) -> Result<()> {
        let make = |folder: &Path| DirBuilder::new().recursive(true).mode(0o700).create(folder);
        make(&self.own_folder)
            .context(|| format!("cannot create {}", self.own_folder.display()))?;
        // The tool may have put anything in this place, which is its own loss.
        let _ = make(&self.temporary_folder());
        Ok(())
    }

    /// Makes `command` enter the sandbox just before its program starts.
    pub fn confine(&self, command: &mut Command) -> Result<()> {
        system::confine(self, command)
    }
}

/// A tool that can write where a grant passes could put a link there, and so widen its own next run.
fn refuse_planted_links<'a>(
    routes: impl Iterator<Item = &'a Route>,
    writable: &[PathBuf],
) -> Result<()> {
    for route in routes {
        for link in &route.links {
            let mut holders = writable
                .iter()
                .filter(|root| link.starts_with(root))
                .peekable();
            if holders.peek().is_some() && !holders.any(|root| route.end.starts_with(root)) {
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
