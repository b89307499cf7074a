//! About how long a call has left, by the usual time of its tool.

use std::collections::HashMap;
use std::time::Duration;

use super::format;
use crate::domain::Name;
use crate::store::Store;

/// A call that is usually quicker than this gets no estimate.
const SHORTEST_SECONDS: f64 = 2.0;

#[derive(Default)]
pub struct Estimates {
    store: Option<Store>,
    known: HashMap<Name, Option<f64>>,
}

impl Estimates {
    pub fn new(store: Option<Store>) -> Self {
        Self {
            store,
            known: HashMap::new(),
        }
    }

    pub fn usual_seconds(&mut self, tool: &Name) -> Option<f64> {
        let store = self.store.as_ref()?;
        let look_up = || store.usual_seconds(tool, None).ok().flatten();
        let seconds = (*self.known.entry(tool.clone()).or_insert_with(look_up))?;
        (seconds >= SHORTEST_SECONDS).then_some(seconds)
    }
}

pub fn in_words(usual_seconds: f64, elapsed: Duration) -> String {
    match (usual_seconds - elapsed.as_secs_f64()).ceil() {
        ..=0.0 => format!("usually {}", format::duration(usual_seconds)),
        left @ ..90.0 => format!("about {left:.0}s left"),
        left @ ..5400.0 => format!("about {:.0}m left", left / 60.0),
        left => format!("about {:.1}h left", left / 3600.0),
    }
}
