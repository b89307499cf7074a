/// The allocator would keep, for a long-lived process's whole life, the most that any listing or run has needed.
pub fn return_free_memory() {
    // SAFETY: it takes no pointer, and releases only pages that are free.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
    #[cfg(target_env = "musl")]
    mimalloc::collect(true);
}
