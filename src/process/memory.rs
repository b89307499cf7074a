//! Returns free memory to the system.

/// Without this, a long-lived process would keep as much memory as its largest listing or run ever needed.
pub fn return_free_memory() {
    // SAFETY: it takes no pointer, and releases only pages that are free.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
    #[cfg(target_env = "musl")]
    mimalloc::collect(true);
}
