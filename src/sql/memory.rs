//! Limits the memory that SQLite takes for one of a user's statements.
//!
//! SQLite's own heap limit is for the whole process, so one greedy query would make the graph's writes fail.
//! A statement runs on one thread, so the allocator here counts for each thread instead.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use rusqlite::ffi;

use crate::stop::Stop;
use crate::{heap, limits};

/// From this size on, an allocation checks the `Stop`. Filling such a block takes far longer than
/// the check.
const LARGE_BLOCK_BYTES: isize = 1024 * 1024;
/// How many bytes of large blocks a statement may free before they are returned to the system.
const FREED_BYTES: isize = 32 * 1024 * 1024;

thread_local! {
    /// The bytes that the user's statement may still take. It is `None` for our own statements.
    static ROOM: Cell<Option<isize>> = const { Cell::new(None) };
    /// The bytes of the large blocks that users' statements have freed since memory was last returned.
    static FREED: Cell<isize> = const { Cell::new(0) };
    static STOP: RefCell<Option<Stop>> = const { RefCell::new(None) };
}

/// SQLite's default allocator, which does the work.
struct Allocator {
    allocate: unsafe extern "C" fn(c_int) -> *mut c_void,
    resize: unsafe extern "C" fn(*mut c_void, c_int) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
    size_of: unsafe extern "C" fn(*mut c_void) -> c_int,
}

static DEFAULT: OnceLock<Allocator> = OnceLock::new();

/// Installs the counting allocator. Call it once, before SQLite is used and before any thread
/// starts.
pub fn install_allocator() {
    // SAFETY: all zeroes is a valid value of the struct, the option takes a pointer to one, and no other thread
    // is in SQLite.
    let mut methods = unsafe {
        let mut methods: ffi::sqlite3_mem_methods = std::mem::zeroed();
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_GETMALLOC, &raw mut methods);
        methods
    };
    let missing = "SQLite has a default allocator";
    DEFAULT.get_or_init(|| Allocator {
        allocate: methods.xMalloc.expect(missing),
        resize: methods.xRealloc.expect(missing),
        free: methods.xFree.expect(missing),
        size_of: methods.xSize.expect(missing),
    });
    methods.xMalloc = Some(allocate);
    methods.xRealloc = Some(resize);
    methods.xFree = Some(free);
    // SAFETY: SQLite copies the struct, whose functions keep the contracts of those that they wrap. The second
    // option takes one int, and turns off SQLite's own count, which takes a global lock at each allocation.
    unsafe {
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MALLOC, &raw const methods);
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0);
    }
}

/// Runs `work`, in which SQLite finds itself out of memory at the limit.
///
/// It also gets no large block once `stop` has fired. That ends a long chain of functions on a large text,
/// between which SQLite never calls the progress handler.
pub fn limited<T>(stop: Option<Stop>, work: impl FnOnce() -> T) -> T {
    /// Lifts the limit also after a panic, since a server goes on using the thread.
    struct Lift;
    impl Drop for Lift {
        fn drop(&mut self) {
            ROOM.set(None);
            STOP.set(None);
        }
    }
    let _lift = Lift;
    STOP.set(stop);
    ROOM.set(Some(limits::SQL_MEMORY_BYTES.cast_signed()));
    work()
}

/// Counts a growth of the heap, or returns false to refuse it. `bytes` is negative when a block
/// shrinks or is freed.
fn may_grow(bytes: isize) -> bool {
    let Some(room) = ROOM.get() else {
        return true;
    };
    if bytes > room {
        return false;
    }
    let has_fired = |stop: &Option<Stop>| stop.as_ref().is_some_and(Stop::has_fired);
    if bytes >= LARGE_BLOCK_BYTES && STOP.with_borrow(has_fired) {
        return false;
    }
    ROOM.set(Some(room - bytes));
    true
}

/// Counts a block that has been freed. An allocator keeps such blocks for a while, so a statement whose texts keep
/// growing would otherwise take twice its limit.
fn count_freed(bytes: isize) {
    if bytes < LARGE_BLOCK_BYTES || ROOM.get().is_none() {
        return;
    }
    FREED.set(FREED.get() + bytes);
    if FREED.get() >= FREED_BYTES {
        FREED.set(0);
        heap::return_free_memory();
    }
}

fn default() -> &'static Allocator {
    DEFAULT.get().expect("it is set before SQLite can call us")
}

unsafe extern "C" fn allocate(bytes: c_int) -> *mut c_void {
    if !may_grow(bytes as isize) {
        return null_mut();
    }
    // SAFETY: the argument is SQLite's own, unchanged.
    unsafe { (default().allocate)(bytes) }
}

unsafe extern "C" fn resize(block: *mut c_void, bytes: c_int) -> *mut c_void {
    // SAFETY: SQLite passes a live block, which the default allocator made.
    unsafe {
        let old_bytes = (default().size_of)(block) as isize;
        if !may_grow(bytes as isize - old_bytes) {
            return null_mut();
        }
        let resized = (default().resize)(block, bytes);
        if resized != block {
            count_freed(old_bytes);
        }
        resized
    }
}

unsafe extern "C" fn free(block: *mut c_void) {
    // SAFETY: SQLite passes a live block, which the default allocator made.
    unsafe {
        let bytes = (default().size_of)(block) as isize;
        may_grow(-bytes);
        (default().free)(block);
        count_freed(bytes);
    }
}
