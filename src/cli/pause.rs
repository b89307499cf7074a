//! `tools pause` and `tools resume`.

use serde_json::json;

use super::ui::{format, out, safe};
use super::{Context, Exit};
use crate::clock::{self, Zone};
use crate::domain::Span;
use crate::error::Result;
use crate::sql::Durability;
use crate::store::Pause;

#[derive(clap::Args)]
pub struct Args {
    /// Resume by itself after this long, such as 2h
    #[arg(long = "for", value_name = "TIME")]
    length: Option<Span>,
    /// Why, for whoever reads `tools status`
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        let (session, now) = (context.synced()?, clock::now());
        let store = &session.store;
        let pause = store.atomically(Durability::Full, || {
            let (since, reason) =
                store.pause_at(now)?.map_or((now, None), |going| (going.since, going.reason));
            let until = self.length.map(|length| now + length.delta());
            let pause = Pause { since, until, reason: self.reason.or(reason) };
            store.put_pause(&pause).map(|()| pause)
        })?;
        context.present(&json!({"paused": pause}), |_| {
            out::line(format_args!("the schedules are {}", in_words(&pause, session.workspace.zone)));
            out::hint("runs that have begun go on: `tools status` lists them");
        })
    }
}

pub fn resume(context: &Context) -> Result<Exit> {
    let (store, now) = (&context.session()?.store, clock::now());
    let was_paused = store.atomically(Durability::Full, || {
        let ended = store.pause_at(now)?.map(|going| store.put_pause(&Pause { until: Some(now), ..going }));
        Ok(ended.transpose()?.is_some())
    })?;
    context.present(&json!({"paused": null, "changed": was_paused}), |_| {
        out::line(if was_paused {
            "the schedules are no longer paused"
        } else {
            "the schedules were not paused"
        })
    })
}

pub fn in_words(pause: &Pause, zone: Zone) -> String {
    let until = pause.until.map_or("`tools resume`".into(), |until| format::minute(until, zone));
    let reason = pause.reason.as_ref().map(|reason| format!(": {}", safe(reason))).unwrap_or_default();
    format!("paused from {} until {until}{reason}", format::minute(pause.since, zone))
}
