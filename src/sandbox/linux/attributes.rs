//! Reads, checks and carries out one `chmod`, `chown` or `utimes` call of a sandboxed process.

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
use crate::sandbox::paths::is_within;
use crate::sandbox::{SandboxPlan, is_inside};

const SYS_FCHMODAT2: c_long = 452;

/// How a call names its file.
#[derive(Clone, Copy)]
pub enum FileArgument {
    Descriptor,
    /// A folder's descriptor and a path, with the position of the flags if it has any.
    At(Option<usize>),
    /// A path, with these flags implied.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    Path(i32),
}

/// What a call sets, by the arguments that follow the file.
#[derive(Clone, Copy)]
pub enum Attribute {
    Mode,
    Owner,
    /// Two times, each as seconds and a fraction. This holds the nanoseconds in one unit of the fraction, or 0 if there is none.
    Times(i64),
}

/// The calls that go to the broker, each with the layout of its arguments.
pub const CALLS: &[(c_long, (FileArgument, Attribute))] = &[
    (
        libc::SYS_fchmod,
        (FileArgument::Descriptor, Attribute::Mode),
    ),
    (
        libc::SYS_fchmodat,
        (FileArgument::At(None), Attribute::Mode),
    ),
    (SYS_FCHMODAT2, (FileArgument::At(Some(3)), Attribute::Mode)),
    (
        libc::SYS_fchown,
        (FileArgument::Descriptor, Attribute::Owner),
    ),
    (
        libc::SYS_fchownat,
        (FileArgument::At(Some(4)), Attribute::Owner),
    ),
    (
        libc::SYS_utimensat,
        (FileArgument::At(Some(3)), Attribute::Times(1)),
    ),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, (FileArgument::Path(0), Attribute::Mode)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, (FileArgument::Path(0), Attribute::Owner)),
    #[cfg(target_arch = "x86_64")]
    (
        libc::SYS_lchown,
        (
            FileArgument::Path(libc::AT_SYMLINK_NOFOLLOW),
            Attribute::Owner,
        ),
    ),
    #[cfg(target_arch = "x86_64")]
    (
        libc::SYS_utime,
        (FileArgument::Path(0), Attribute::Times(0)),
    ),
    #[cfg(target_arch = "x86_64")]
    (
        libc::SYS_utimes,
        (FileArgument::Path(0), Attribute::Times(1000)),
    ),
    #[cfg(target_arch = "x86_64")]
    (
        libc::SYS_futimesat,
        (FileArgument::At(None), Attribute::Times(1000)),
    ),
];

/// A change that a sandboxed process has asked for.
pub struct AttributeChange {
    /// Held open, so that the file that is checked is the file that is changed.
    file: File,
    value: NewValue,
}

enum NewValue {
    Mode(u32),
    Owner(u32, u32),
    Times([TimeSpec; 2]),
}

impl AttributeChange {
    /// Reads the call's arguments from the calling process.
    pub fn read(request: &libc::seccomp_notif) -> io::Result<Self> {
        let known = CALLS
            .iter()
            .find(|(call, _)| *call == c_long::from(request.data.nr));
        let (file_argument, attribute) = known.ok_or_else(refusal)?.1;
        let caller = CallingThread(format!("/proc/{}", request.pid).into());
        let arguments = request.data.args;

        let (file, rest) = match file_argument {
            FileArgument::Descriptor => {
                (caller.open(arguments[0] as i32, None, 0)?, &arguments[1..])
            }
            FileArgument::Path(flags) => (
                caller.open(libc::AT_FDCWD, Some(arguments[0]), flags)?,
                &arguments[1..],
            ),
            FileArgument::At(flags_index) => {
                let path = (arguments[1] != 0).then_some(arguments[1]);
                let flags = flags_index.map_or(0, |index| arguments[index] as i32);
                (
                    caller.open(arguments[0] as i32, path, flags)?,
                    &arguments[2..],
                )
            }
        };
        let value = match attribute {
            Attribute::Mode => NewValue::Mode(rest[0] as u32),
            Attribute::Owner => NewValue::Owner(rest[0] as u32, rest[1] as u32),
            Attribute::Times(unit) => NewValue::Times(caller.times(rest[0], unit)?),
        };
        Ok(Self { file, value })
    }

    /// Makes the change, if the plan lets the process write the file.
    pub fn apply(self, plan: &SandboxPlan) -> io::Result<()> {
        let handle = PathBuf::from(format!("/proc/self/fd/{}", self.file.as_raw_fd()));
        let path = handle.read_link()?;
        let metadata = self.file.metadata()?;
        let holds_secrets = plan.hidden.iter().any(|secret| is_inside(secret, &path));
        // We may be root, but the caller has none of root's powers and must not borrow ours.
        let is_own = metadata.uid() == nix::unistd::geteuid().as_raw();
        if !plan.admits(&path, is_within(&path, &plan.write)) || holds_secrets || !is_own {
            return Err(refusal());
        }

        let keeps = |asked: u32, current: u32| asked == current || asked == u32::MAX;
        match self.value {
            NewValue::Mode(_) if metadata.is_symlink() => {
                Err(io::Error::from_raw_os_error(libc::EOPNOTSUPP))
            }
            // The set-user-ID and set-group-ID bits are dropped.
            NewValue::Mode(mode) => {
                fs::set_permissions(handle, Permissions::from_mode(mode & 0o1777))
            }
            NewValue::Owner(user, group)
                if keeps(user, metadata.uid()) && keeps(group, metadata.gid()) =>
            {
                Ok(())
            }
            NewValue::Owner(..) => Err(refusal()),
            NewValue::Times([accessed, modified]) => Ok(utimensat(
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
struct CallingThread(PathBuf);

impl CallingThread {
    /// Opens the file that the thread means by this descriptor and the path at this address in its memory.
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
            // glibc uses such a path to change a file that it holds open. `self` must mean the caller, not us.
            Ok(own) => (self.0.join(own), no_follow),
            Err(_) if !path.as_os_str().is_empty() => (start.join(path), no_follow),
            Err(_) if path_address.is_none() || flags & libc::AT_EMPTY_PATH != 0 => (start, 0),
            Err(_) => return Err(io::Error::from_raw_os_error(libc::ENOENT)),
        };
        open_handle(&path, no_follow)
    }

    /// Reads the access and modification times at this address in the thread's memory.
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
