//! Opens a database for reading without making a file beside it.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::unistd::{AccessFlags, access};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};

use crate::error::{Context, Result};

/// Whether the database has no write-ahead log and cannot get one, as on a read-only disk. SQLite would refuse
/// even to read it.
pub fn lacks_room_for_log(path: &Path) -> bool {
    let is_closed = |folder: &Path| access(folder, AccessFlags::W_OK).is_err();
    path.parent().is_some_and(is_closed) && path.exists() && !has_side_file(path, "-wal")
}

/// Opens a database read-only. Even that creates a WAL database's two side files, unless SQLite is
/// told that it is immutable.
pub fn open_untouched(path: &Path) -> Result<Connection> {
    let is_in_use = has_side_file(path, "-wal") && has_side_file(path, "-shm");
    let location = percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC);
    let immutable = if is_in_use { 0 } else { 1 };
    let uri = format!("file:{location}?immutable={immutable}");
    Connection::open_with_flags(
        uri,
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )
    .context(|| format!("cannot open {}", path.display()))
}

fn has_side_file(path: &Path, suffix: &str) -> bool {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    Path::new(&name).exists()
}
