//! Fires the events about what did not happen: `trigger.overdue`, `trigger.missed` and `run.slow`.

use serde_json::{Value, json};

use super::diagnosis::TriggerDiagnosis;
use super::facts::TriggerFacts;
use crate::domain::{Causes, Event, Name, Object};
use crate::error::Result;
use crate::events::{self, TRIGGER_MISSED, TRIGGER_OVERDUE};
use crate::mask::Mask;
use crate::pipeline::{self, check_in};
use crate::sql::Durability;
use crate::workspace::Session;

/// The events that are due for one trigger and have not been fired.
struct PendingAlerts {
    trigger: Name,
    is_overdue: bool,
    events: Vec<(&'static str, Object)>,
}

/// Fires the alerts that are due. One transaction queues the handlers and records that it did, so each episode is
/// reported once. While all is well this writes nothing.
pub fn raise(session: &Session) -> Result<()> {
    check_in::give_up_on_silent(session)?;
    for slow in session.store.slow_runs(None)? {
        if !slow.is_told {
            pipeline::report_slow_run(session, &slow)?;
        }
    }
    if pending_alerts(session)?.is_empty() {
        return Ok(());
    }
    let mask = Mask::of(session)?;
    session.store.write(Durability::Full, |tx| {
        // The alerts are read again, because another scheduler may have fired them meanwhile.
        for alerts in pending_alerts(session)? {
            for (name, payload) in alerts.events {
                let event = Event::new(name, payload, Causes::default(), tx.now());
                events::enqueue(tx, session, &mask, &event)?;
            }
            tx.note_told(&alerts.trigger, alerts.is_overdue)?;
        }
        Ok(())
    })
}

fn pending_alerts(session: &Session) -> Result<Vec<PendingAlerts>> {
    let mut all = Vec::new();
    for trigger in session
        .store
        .triggers_that_may_alert(session.workspace.now())?
    {
        let facts = TriggerFacts::of(session, trigger)?;
        let TriggerFacts {
            trigger,
            health_record,
            ..
        } = &facts;
        let payload = |details: Value| {
            let mut payload = Object::new();
            payload.insert("trigger_name".into(), json!(trigger.name));
            payload.insert("tool_name".into(), json!(trigger.invokes));
            payload.extend(details.as_object().cloned().unwrap_or_default());
            payload
        };
        let mut alerts = PendingAlerts {
            trigger: trigger.name.clone(),
            is_overdue: false,
            events: Vec::new(),
        };
        if let Some(miss) = &health_record.untold_miss {
            alerts.events.push((TRIGGER_MISSED, payload(json!(miss))));
        }
        if health_record.overdue_told_at < health_record.enabled_at
            && let Some(overdue) = TriggerDiagnosis::of(&facts, 0).overdue
        {
            let details = json!({
                "expect_success_every": trigger.expect_success_every,
                "last_success_at": health_record.succeeded_at,
                "expect_success_within": trigger.expect_success_within,
                "scheduled_for": overdue.slot,
            });
            alerts.is_overdue = true;
            alerts.events.push((TRIGGER_OVERDUE, payload(details)));
        }
        if !alerts.events.is_empty() {
            all.push(alerts);
        }
    }
    Ok(all)
}
