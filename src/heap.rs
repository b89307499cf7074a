//! The allocator. It counts what a piece of work takes, for the libraries that have no limit of their own.

#[cfg(not(target_env = "musl"))]
use std::alloc::System as Heap;
use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

// musl's own allocator has one lock for all threads, and maps and unmaps memory for each file that is parsed.
#[cfg(target_env = "musl")]
use mimalloc::MiMalloc as Heap;

thread_local! {
    /// The bytes that this thread has allocated and not freed. It wraps, because a thread may free what another
    /// allocated. Only differences mean anything.
    static TAKEN: Cell<usize> = const { Cell::new(0) };
}

/// A point to measure from, on the thread that made it.
#[derive(Clone, Copy)]
pub struct HeapMark(usize);

impl HeapMark {
    pub fn now() -> Self {
        Self(TAKEN.get())
    }

    /// The bytes that this thread has allocated since the mark, and not freed.
    pub fn growth(self) -> usize {
        let difference = TAKEN.get().wrapping_sub(self.0).cast_signed();
        difference.max(0).cast_unsigned()
    }
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(taken: usize, freed: usize) {
    TAKEN.set(TAKEN.get().wrapping_add(taken).wrapping_sub(freed));
}

// SAFETY: each call goes to `Heap` unchanged, and the counter neither allocates nor has a destructor.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { Heap.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { Heap.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        unsafe { Heap.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, layout.size());
        unsafe { Heap.dealloc(block, layout) }
    }
}

/// Returns free memory to the system. Without this, a long-lived process would keep as much as its largest listing or
/// run ever needed.
pub fn return_free_memory() {
    // SAFETY: it takes no pointer, and releases only pages that are free.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
    #[cfg(target_env = "musl")]
    mimalloc::collect(true);
}
