//! Fires the events about what did not happen: `trigger.overdue`, `trigger.missed` and `run.slow`.

use serde_json::{Value, json};

use super::account::Account;
use super::facts::Facts;
use crate::domain::{Causes, Event, Name, Object};
use crate::error::Result;
use crate::events::{self, TRIGGER_MISSED, TRIGGER_OVERDUE};
use crate::mask::Mask;
use crate::pipeline::{self, check_in};
use crate::sql::Durability;
use crate::workspace::Session;

/// What has not been told of one trigger.
struct PendingAlerts {
    trigger: Name,
    is_overdue: bool,
    events: Vec<(&'static str, Object)>,
}

/// One transaction queues the handlers and notes that it has, so each episode is told once. It only reads while all
/// is well.
pub fn raise(session: &Session) -> Result<()> {
    check_in::give_up_on_silent(session)?;
    for slow in session.store.slow_runs(None)? {
        if !slow.is_told {
            pipeline::tell_of_slow(session, &slow)?;
        }
    }
    if untold(session)?.is_empty() {
        return Ok(());
    }
    let mask = Mask::of(session)?;
    session.store.write(Durability::Full, |tx| {
        // Another scheduler may have told of it meanwhile.
        for news in untold(session)? {
            for (name, payload) in news.events {
                let event = Event::new(name, payload, Causes::default(), tx.now());
                events::enqueue(tx, session, &mask, &event)?;
            }
            tx.note_told(&news.trigger, news.is_overdue)?;
        }
        Ok(())
    })
}

fn untold(session: &Session) -> Result<Vec<PendingAlerts>> {
    let mut all = Vec::new();
    for trigger in session
        .store
        .triggers_that_may_alert(session.workspace.now())?
    {
        let facts = Facts::of(session, trigger)?;
        let Facts {
            trigger, standing, ..
        } = &facts;
        let payload = |details: Value| {
            let mut payload = Object::new();
            payload.insert("trigger_name".into(), json!(trigger.name));
            payload.insert("tool_name".into(), json!(trigger.invokes));
            payload.extend(details.as_object().cloned().unwrap_or_default());
            payload
        };
        let mut news = PendingAlerts {
            trigger: trigger.name.clone(),
            is_overdue: false,
            events: Vec::new(),
        };
        if let Some(miss) = &standing.untold_miss {
            news.events.push((TRIGGER_MISSED, payload(json!(miss))));
        }
        if standing.overdue_told_at < standing.enabled_at
            && let Some(overdue) = Account::of(&facts, 0).overdue
        {
            let details = json!({
                "expect_success_every": trigger.expect_success_every,
                "last_success_at": standing.succeeded_at,
                "expect_success_within": trigger.expect_success_within,
                "scheduled_for": overdue.slot,
            });
            news.is_overdue = true;
            news.events.push((TRIGGER_OVERDUE, payload(details)));
        }
        if !news.events.is_empty() {
            all.push(news);
        }
    }
    Ok(all)
}
