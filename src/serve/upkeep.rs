//! What a server does between requests.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Host;
use crate::domain::{Kind, Word};
use crate::error::Result;
use crate::process::return_free_memory;
use crate::workspace::{SETTINGS_FILE, Session};
use crate::{limits, text};

const INTERVAL: Duration = Duration::from_secs(1);
/// How often old ids of deliveries are forgotten, as there may be no scheduler to do it.
const FORGETTING_INTERVAL: Duration = Duration::from_secs(3600);

/// Notices changed files. An error is left for a request to report.
pub async fn keep_up(host: Arc<Host>) {
    let mut last_forgotten = Instant::now();
    while host.stop.check().is_ok() {
        if last_forgotten.elapsed() >= FORGETTING_INTERVAL {
            last_forgotten = Instant::now();
            let _ = host.act(|session| session.store.expire_tallies()).await;
        }
        return_free_memory();
        tokio::time::sleep(INTERVAL).await;
        if let Ok(now) = host
            .ask(|session| session.sync().and_then(|_| edition(session)))
            .await
        {
            host.edition
                .send_if_modified(|known| std::mem::replace(known, now) != now);
        }
    }
}

/// Stands for the text of all the files. The result of `sync` would not do: another process may sync first.
pub fn edition(session: &Session) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    for kind in Kind::ALL {
        let files = session.store.files(*kind)?.into_iter();
        files
            .map(|(name, file)| (name, file.digest))
            .collect::<BTreeMap<_, _>>()
            .hash(&mut hasher);
    }
    text::read_bytes(
        &session.workspace.root.join(SETTINGS_FILE),
        limits::FILE_BYTES,
    )
    .ok()
    .hash(&mut hasher);
    Ok(hasher.finish())
}
