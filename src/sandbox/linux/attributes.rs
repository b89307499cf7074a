//! One `chmod`, `chown` or `utimes` call of a sandboxed process: read, checked and carried out.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use libc::c_long;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::files::open_handle;
use crate::sandbox::Plan;
use crate::sandbox::paths::is_within;

const SYS_FCHMODAT2: c_long = 452;

/// How a call names its file.
#[derive(Clone, Copy)]
pub enum Naming {
    Descriptor,
    /// A folder's descriptor and a path, with the position of the flags if it has any.
    At(Option<usize>),
    /// A path, with these flags implied.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    Path(i32),
}

/// What the arguments after the file say.
#[derive(Clone, Copy)]
pub enum Setting {
    Mode,
    Owner,
    /// Nanoseconds in a unit of the fraction that follows each count of seconds; 0 if there is no fraction.
    Times(i64),
}

pub const CALLS: &[(c_long, (Naming, Setting))] = &[
    (libc::SYS_fchmod, (Naming::Descriptor, Setting::Mode)),
    (libc::SYS_fchmodat, (Naming::At(None), Setting::Mode)),
    (SYS_FCHMODAT2, (Naming::At(Some(3)), Setting::Mode)),
    (libc::SYS_fchown, (Naming::Descriptor, Setting::Owner)),
    (libc::SYS_fchownat, (Naming::At(Some(4)), Setting::Owner)),
    (
        libc::SYS_utimensat,
        (Naming::At(Some(3)), Setting::Times(1)),
    ),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, (Naming::Path(0), Setting::Mode)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, (Naming::Path(0), Setting::Owner)),
    #[cfg(target_arch = "x86_64")]
    (
        libc::SYS_lchown,
        (Naming::Path(libc::AT_SYMLINK_NOFOLLOW), Setting::Owner),
    ),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utime, (Naming::Path(0), Setting::Times(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utimes, (Naming::Path(0), Setting::Times(1000))),
    #[cfg(target_arch = "x86_64")]
    (
        libc::SYS_futimesat,
        (Naming::At(None), Setting::Times(1000)),
    ),
];

pub struct Change {
    /// Held open, so that the file that is checked is the file that is changed.
    file: File,
    value: Value,
}

enum Value {
    Mode(u32),
    Owner(u32, u32),
    Times([TimeSpec; 2]),
}

impl Change {
    pub fn read(request: &libc::seccomp_notif) -> io::Result<Self> {
        let known = CALLS
            .iter()
            .find(|(call, _)| *call == c_long::from(request.data.nr));
        let (naming, setting) = known.ok_or_else(refusal)?.1;
        let (caller, arguments) = (
            Caller(format!("/proc/{}", request.pid).into()),
            request.data.args,
        );
        let (file, rest) = match naming {
            Naming::Descriptor => (caller.open(arguments[0] as i32, None, 0)?, &arguments[1..]),
            Naming::Path(flags) => (
                caller.open(libc::AT_FDCWD, Some(arguments[0]), flags)?,
                &arguments[1..],
            ),
            Naming::At(flags) => {
                let (path, flags) = (
                    Some(arguments[1]).filter(|path| *path != 0),
                    flags.map(|at| arguments[at]),
                );
                (
                    caller.open(arguments[0] as i32, path, flags.unwrap_or(0) as i32)?,
                    &arguments[2..],
                )
            }
        };
        let value = match setting {
            Setting::Mode => Value::Mode(rest[0] as u32),
            Setting::Owner => Value::Owner(rest[0] as u32, rest[1] as u32),
            Setting::Times(unit) => Value::Times(caller.times(rest[0], unit)?),
        };
        Ok(Self { file, value })
    }

    pub fn apply(self, plan: &Plan) -> io::Result<()> {
        let handle = PathBuf::from(format!("/proc/self/fd/{}", self.file.as_raw_fd()));
        let (path, metadata) = (handle.read_link()?, self.file.metadata()?);
        let holds_secrets = plan.hidden.iter().any(|secret| secret.starts_with(&path));
        // We may be root, but the caller has none of root's powers and must not borrow ours.
        let is_own = metadata.uid() == nix::unistd::geteuid().as_raw();
        if !plan.admits(&path, is_within(&path, &plan.write)) || holds_secrets || !is_own {
            return Err(refusal());
        }
        let keeps = |asked: u32, current: u32| asked == current || asked == u32::MAX;
        match self.value {
            Value::Mode(_) if metadata.is_symlink() => {
                Err(io::Error::from_raw_os_error(libc::EOPNOTSUPP))
            }
            // Never set-user-ID or set-group-ID.
            Value::Mode(mode) => fs::set_permissions(handle, Permissions::from_mode(mode & 0o1777)),
            Value::Owner(user, group)
                if keeps(user, metadata.uid()) && keeps(group, metadata.gid()) =>
            {
                Ok(())
            }
            Value::Owner(..) => Err(refusal()),
            Value::Times([accessed, modified]) => Ok(utimensat(
                AT_FDCWD,
                &handle,
                &accessed,
                &modified,
                UtimensatFlags::FollowSymlink,
            )?),
        }
    }
}

fn refusal() -> io::Error {
    io::Error::from_raw_os_error(libc::EPERM)
}

/// The calling thread's folder in /proc.
struct Caller(PathBuf);

impl Caller {
    fn open(&self, descriptor: i32, path_address: Option<u64>, flags: i32) -> io::Result<File> {
        let start = self.0.join(if descriptor == libc::AT_FDCWD {
            "cwd".into()
        } else {
            format!("fd/{descriptor}")
        });
        let mut bytes = [0; libc::PATH_MAX as usize];
        if let Some(address) = path_address {
            File::open(self.0.join("mem"))?.read_at(&mut bytes, address)?;
        }
        let path = CStr::from_bytes_until_nul(&bytes)
            .map_err(|_| io::Error::from_raw_os_error(libc::ENAMETOOLONG))?;
        let path = Path::new(OsStr::from_bytes(path.to_bytes()));
        let no_follow = if flags & libc::AT_SYMLINK_NOFOLLOW == 0 {
            0
        } else {
            libc::O_NOFOLLOW
        };
        let (path, no_follow) = match path.strip_prefix("/proc/self") {
            // glibc changes a file that it holds by this name.
            Ok(own) => (self.0.join(own), no_follow),
            Err(_) if !path.as_os_str().is_empty() => (start.join(path), no_follow),
            Err(_) if path_address.is_none() || flags & libc::AT_EMPTY_PATH != 0 => (start, 0),
            Err(_) => return Err(io::Error::from_raw_os_error(libc::ENOENT)),
        };
        open_handle(&path, no_follow)
    }

    fn times(&self, address: u64, unit: i64) -> io::Result<[TimeSpec; 2]> {
        if address == 0 {
            return Ok([TimeSpec::UTIME_NOW; 2]);
        }
        let mut words = [[0; 8]; 4];
        let length = if unit == 0 { 2 } else { 4 };
        File::open(self.0.join("mem"))?
            .read_exact_at(words[..length].as_flattened_mut(), address)?;
        let words = words.map(i64::from_ne_bytes);
        let time = |seconds, fraction: i64| TimeSpec::new(seconds, fraction.saturating_mul(unit));
        Ok(match unit {
            0 => [time(words[0], 0), time(words[1], 0)],
            _ => [time(words[0], words[1]), time(words[2], words[3])],
        })
    }
}
