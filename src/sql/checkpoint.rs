//! Empties a database's log without holding up its writers. SQLite's own way has the commit that fills the log wait for
//! the disk, and every call that shares the connection waits behind it.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::thread::{Builder, JoinHandle};

use rusqlite::config::DbConfig;
use rusqlite::hooks::Wal;
use rusqlite::{Connection, OpenFlags, ffi};

/// A helper starts on a log of this many pages.
const HELP_FROM_PAGES: c_int = 640;
/// A commit waits rather than let the log grow beyond this, which is SQLite's usual size.
const MOST_PAGES: c_int = 1000;
/// The second takes what was written during the first.
const HELPER_PASSES: usize = 2;

struct Checkpointer {
    database: PathBuf,
    helper: Option<JoinHandle<rusqlite::Result<()>>>,
}

pub(super) fn take_over(connection: &mut Connection, database: &Path) -> rusqlite::Result<()> {
    let mut checkpointer = Checkpointer {
        database: database.to_owned(),
        helper: None,
    };
    connection.wal_hook(Some(move |log: &mut Wal, pages| {
        checkpointer.follow_commit(log, pages);
        Ok(())
    }))
}

impl Checkpointer {
    /// A checkpoint that fails loses nothing, and a later commit tries again.
    fn follow_commit(&mut self, log: &mut Wal, pages: c_int) {
        let was_helped = self.helper.take_if(|helper| helper.is_finished()).is_some();
        if pages >= MOST_PAGES || (pages >= HELP_FROM_PAGES && was_helped) {
            // The log starts again only once all of it is copied, which a helper cannot do while commits go on.
            self.await_helper();
            let _ = log.checkpoint();
        } else if pages >= HELP_FROM_PAGES && self.helper.is_none() {
            let database = self.database.clone();
            self.helper = Builder::new().spawn(move || copy_log(&database)).ok();
        }
    }

    fn await_helper(&mut self) {
        self.helper.take().map(JoinHandle::join);
    }
}

impl Drop for Checkpointer {
    fn drop(&mut self) {
        self.await_helper();
    }
}

fn copy_log(database: &Path) -> rusqlite::Result<()> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    for _ in 0..HELPER_PASSES {
        connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
        sync_file(&connection);
    }
    Ok(())
}

/// SQLite leaves this to the checkpoint that catches up. It has to go through SQLite's descriptor, since closing
/// one of our own would drop this process's locks.
fn sync_file(connection: &Connection) {
    let mut file: *mut ffi::sqlite3_file = std::ptr::null_mut();
    // SAFETY: the request writes one pointer, to a file that lives as long as the connection and that no other thread uses.
    unsafe {
        let request = ffi::SQLITE_FCNTL_FILE_POINTER;
        ffi::sqlite3_file_control(
            connection.handle(),
            c"main".as_ptr(),
            request,
            (&raw mut file).cast(),
        );
        if let Some(sync) = file.as_ref().and_then(|file| file.pMethods.as_ref()?.xSync) {
            sync(file, ffi::SQLITE_SYNC_NORMAL);
        }
    }
}
