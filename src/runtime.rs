//! The one tokio runtime, started on first use.

use std::sync::LazyLock;

use tokio::runtime::Runtime;

use crate::error::{Context, Result};
use crate::stop::{POLL_INTERVAL, Stop};

static RUNTIME: LazyLock<Result<Runtime>> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    // A server runs tools on these threads, so they get as much stack as the main one.
    builder.thread_stack_size(crate::limits::RUN_STACK_BYTES);
    builder
        .worker_threads(2)
        .enable_all()
        .build()
        .context(|| "cannot start the network runtime".into())
});

pub fn get() -> Result<&'static Runtime> {
    RUNTIME.as_ref().map_err(Clone::clone)
}

/// Waits for `future` from synchronous code, and drops it as soon as `stop` fires.
pub fn block_on<T>(stop: &Stop, future: impl Future<Output = T>) -> Result<T> {
    get()?.block_on(async {
        let mut future = std::pin::pin!(future);
        loop {
            stop.check()?;
            if let Ok(value) = tokio::time::timeout(POLL_INTERVAL, &mut future).await {
                return Ok(value);
            }
        }
    })
}
