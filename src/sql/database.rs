//! Opens one of our own databases and brings it to the current format.

use std::cell::Cell;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use super::read_only::{lacks_room_for_log, open_untouched};
use crate::error::{Code, Error, Result};
use crate::stop;

const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
/// The timeout once the process has been told to end. The lock's holder may be a stopped process,
/// which never lets go.
const BUSY_TIMEOUT_WHEN_ENDING: Duration = Duration::from_millis(500);

thread_local! {
    static PATIENCE: Cell<Duration> = const { Cell::new(BUSY_TIMEOUT) };
}

/// The size of write-ahead log above which closing a connection checkpoints it. A checkpoint syncs
/// the disk twice and costs about 2 ms, so a short process leaves a smaller log to the next one. A
/// larger log would cost more than that to read at every start.
const CHECKPOINT_LOG_BYTES: u64 = 384 * 1024;

const WHEN_CORRUPT: &str =
    "restore it from a `tools backup` copy, or move it aside to start an empty one";

/// How a database is recognised and built.
pub struct DatabaseFormat {
    pub application_id: i32,
    pub page_bytes: u32,
    /// Append-only. Migration N takes format version N - 1 to N.
    pub migrations: &'static [Migration],
}

pub enum Migration {
    Sql(&'static str),
    /// A step that SQL cannot do. It runs in the same transaction.
    Code(fn(&Connection) -> Result<()>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Survives the death of the process; a power cut may lose the last commits.
    Normal,
    /// On the disk when the commit returns.
    Full,
}

impl DatabaseFormat {
    /// Builds the format in an empty connection, or finishes building it.
    pub fn migrate(&self, connection: &Connection) -> Result<()> {
        write(connection, Durability::Normal, |transaction| {
            // Read again under the lock: another process may have migrated meanwhile.
            for migration in &self.migrations[self.version_of(transaction)?..] {
                match migration {
                    Migration::Sql(sql) => transaction.execute_batch(sql)?,
                    Migration::Code(migrate) => migrate(transaction)?,
                }
            }
            transaction.pragma_update(None, "application_id", self.application_id)?;
            Ok(transaction.pragma_update(None, "user_version", self.migrations.len() as i64)?)
        })
    }

    fn version_of(&self, connection: &Connection) -> Result<usize> {
        let read = |pragma| connection.pragma_query_value(None, pragma, |row| row.get::<_, i32>(0));
        let version = usize::try_from(read("user_version")?).unwrap_or(usize::MAX);
        if version > 0 && read("application_id")? != self.application_id {
            return Err(Error::storage("this database was not made by tools")
                .hint("move it out of the state folder"));
        }
        if version > self.migrations.len() {
            let known = self.migrations.len();
            let message = format!(
                "written by a newer release (format {version}; this one reads up to {known})"
            );
            return Err(Error::storage(message).hint("upgrade tools; the database was not changed"));
        }
        Ok(version)
    }
}

static SYNCS: AtomicBool = AtomicBool::new(true);

/// Turns off syncing, for a process whose databases all go when it ends. Waiting for the disk would
/// be most of its time.
pub fn stop_syncing() {
    SYNCS.store(false, Ordering::Relaxed);
}

/// Opens a database, and creates or migrates it as needed.
pub fn open(path: &Path, format: &DatabaseFormat) -> Result<Connection> {
    connect(path, format).map_err(|error| error.within(path.display()))
}

fn connect(path: &Path, format: &DatabaseFormat) -> Result<Connection> {
    // SQLite would create the file world-readable, and copies its mode to the log. Closing a descriptor
    // drops this process's locks on the file, so one that exists must not be opened here.
    let _ = std::fs::OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path);
    let mut connection = if lacks_room_for_log(path) {
        open_untouched(path)?
    } else {
        Connection::open(path)?
    };
    connection.busy_handler(Some(wait_for_lock))?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let version = format.version_of(&connection)?;
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
    use_full_fsync(&connection)?;
    if !SYNCS.load(Ordering::Relaxed) {
        connection.execute_batch("PRAGMA synchronous = OFF")?;
    }

    if version < format.migrations.len() {
        connection.pragma_update(None, "page_size", format.page_bytes)?;
        if version == 0 {
            // Space can then be given back a little at a time.
            connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
        }
        use_write_ahead_log(&connection)?;
        format.migrate(&connection)?;
        if connection.pragma_query_value(None, "auto_vacuum", |row| row.get(0)) == Ok(0) {
            // A file that was made without the setting takes it only by being rewritten. If the disk has no room
            // for that, the file works as it is, and reuses its free space.
            let _ = connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM");
        }
    }

    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    if std::fs::metadata(log).is_ok_and(|log| log.len() > CHECKPOINT_LOG_BYTES) {
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    }
    Ok(connection)
}

/// Makes a connection's syncs reach the disk on macOS, where a plain `fsync` stops at the drive's
/// cache. Each connection that commits or checkpoints needs it. Other systems ignore these pragmas,
/// so they are not run there.
pub fn use_full_fsync(connection: &Connection) -> Result<()> {
    if cfg!(target_os = "macos") {
        connection.execute_batch("PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON")?;
    }
    Ok(())
}

/// Copies a database into memory and migrates the copy. It writes nothing to the disk: a connection
/// that has the database to itself keeps the index of the log in memory.
pub fn copy_to_memory(path: &Path, format: &DatabaseFormat) -> Result<Connection> {
    let mut copy = Connection::open_in_memory()?;
    if path.metadata().is_ok_and(|file| file.len() > 0) {
        let mut source = Connection::open(path)?;
        source.busy_handler(Some(wait_for_lock))?;
        source.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        source.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        copy.pragma_update(
            None,
            "page_size",
            source.pragma_query_value(None, "page_size", |row| row.get::<_, u32>(0))?,
        )?;
        rusqlite::backup::Backup::new(&source, &mut copy)?.step(-1)?;
    }
    format.migrate(&copy)?;
    Ok(copy)
}

/// Leaks the connection of a process that is ending, as the exit frees it sooner than SQLite would.
/// It is closed properly if a checkpoint is due.
pub fn close_at_exit(connection: Connection) {
    if connection.db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE) == Ok(true) {
        std::mem::forget(connection);
    }
}

/// The busy handler: it pauses briefly, and returns whether to try again. SQLite's own backs off to
/// 100 ms, so under load the longest waiter has the worst chance.
pub(super) fn wait_for_lock(attempts: i32) -> bool {
    const MEAN_PAUSE_MICROS: u64 = 2_000;
    std::thread::sleep(Duration::from_micros(fastrand::u64(
        ..2 * MEAN_PAUSE_MICROS,
    )));
    let most = if stop::was_signalled() {
        BUSY_TIMEOUT_WHEN_ENDING
    } else {
        BUSY_TIMEOUT
    };
    Duration::from_micros(MEAN_PAUSE_MICROS) * attempts.unsigned_abs() < most.min(PATIENCE.get())
}

/// Runs `work`, whose statements each wait no longer than this for another process.
pub fn waiting_at_most<T>(patience: Duration, work: impl FnOnce() -> T) -> T {
    let usual = PATIENCE.replace(patience);
    let value = work();
    PATIENCE.set(usual);
    value
}

/// Switches to the write-ahead log. It retries by itself, since that reports "busy" without calling
/// the busy handler.
fn use_write_ahead_log(connection: &Connection) -> Result<()> {
    let start = Instant::now();
    loop {
        match connection.execute_batch("PRAGMA journal_mode = WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && start.elapsed() < BUSY_TIMEOUT =>
            {
                wait_for_lock(0);
            }
            result => return Ok(result?),
        }
    }
}

/// Runs `work` in one transaction that takes the write lock first, so it never fails to upgrade a read.
pub fn write<T>(
    connection: &Connection,
    durability: Durability,
    work: impl FnOnce(&Connection) -> Result<T>,
) -> Result<T> {
    let mut value = None;
    write_boxed(
        connection,
        durability,
        Box::new(|connection| {
            value = Some(work(connection)?);
            Ok(())
        }),
    )?;
    value.ok_or_else(Error::own_fault)
}

type BoxedWrite<'a> = Box<dyn FnOnce(&Connection) -> Result<()> + 'a>;

/// With a box, this body is compiled once, and not for each of a hundred callers.
fn write_boxed(connection: &Connection, durability: Durability, work: BoxedWrite) -> Result<()> {
    let commit = || {
        let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
        work(&transaction)?;
        transaction.commit()?;
        Ok(())
    };
    if durability == Durability::Normal || !SYNCS.load(Ordering::Relaxed) {
        return commit();
    }
    connection.execute_batch("PRAGMA synchronous = FULL")?;
    let result = commit();
    connection.execute_batch("PRAGMA synchronous = NORMAL")?;
    result
}

/// Rewrites a database and empties its log, so that nothing which was deleted stays in either file.
pub fn scrub(path: &Path) -> Result<()> {
    let rewrite = || -> Result<()> {
        let mut connection = Connection::open(path)?;
        connection.busy_handler(Some(wait_for_lock))?;
        use_full_fsync(&connection)?;
        connection.execute_batch("VACUUM")?;
        let start = Instant::now();
        // Another checkpoint makes this one give up at once.
        while connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            if !wait_for_lock(0) || start.elapsed() > BUSY_TIMEOUT {
                return Err(Error::storage("its log cannot be emptied")
                    .hint("another program holds a transaction open on it"));
            }
        }
        Ok(())
    };
    rewrite().map_err(|error| error.within(path.display()))
}

/// Reads the whole database, and fails with the first damage that it finds.
pub fn check_integrity(connection: &Connection) -> Result<()> {
    let verdict = connection.query_row("PRAGMA integrity_check(1)", [], |row| {
        row.get::<_, String>(0)
    });
    let error = match verdict {
        Ok(verdict) if verdict == "ok" => return Ok(()),
        Ok(damage) => Error::storage(format!(
            "it is damaged: {}",
            damage.lines().last().unwrap_or_default()
        ))
        .hint(WHEN_CORRUPT),
        Err(error) => error.into(),
    };
    Err(error.within(connection.path().unwrap_or_default()))
}

/// Writes a consistent copy, as one file, while other processes go on writing.
pub fn backup(connection: &Connection, target: PathBuf) -> Result<PathBuf> {
    let mut copy = Connection::open(&target)?;
    use_full_fsync(&copy)?;
    rusqlite::backup::Backup::new(connection, &mut copy)?.run_to_completion(
        i32::MAX,
        Duration::from_millis(10),
        None,
    )?;
    // A copy has the mode of its source, and a database in memory has no log. Without one, each commit would sync four times.
    if connection.path().is_none_or(str::is_empty) {
        use_write_ahead_log(&copy)?;
    }
    Ok(target)
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let hint = match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                "check the disk and free some space, then try again"
            }
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                "check that you may write to the state folder and the files in it"
            }
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => WHEN_CORRUPT,
            Some(ErrorCode::DatabaseBusy) => "another program holds a transaction open on it",
            _ => return Self::new(Code::Storage, error.to_string()),
        };
        Self::new(Code::Storage, error.to_string()).hint(hint)
    }
}
