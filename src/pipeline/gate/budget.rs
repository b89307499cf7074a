//! Counts what requests to models cost, and refuses them once the budget is used up.

use serde_json::json;

use crate::clock;
use crate::domain::{Event, Kind, Message, Price, Reply, Usage};
use crate::error::{Error, Result};
use crate::events::{self, BUDGET_EXCEEDED};
use crate::llm::Model;
use crate::pipeline::record::Record;
use crate::pipeline::tree::Tree;
use crate::sql::Durability;

/// Few languages need more tokens than this makes of their text.
const BYTES_IN_A_TOKEN: u64 = 3;

/// Whether `model` may be sent another request.
pub fn check(tree: &Tree, record: &Record, model: &Model) -> Result<()> {
    match model.price {
        _ if tree.workspace().settings.budget.is_empty() => Ok(()),
        None => Err(model.lacks_price()),
        Some(price) if price == Price::FREE => Ok(()),
        Some(_) => alert_if_used_up(tree, record)?.map_or(Ok(()), Err),
    }
}

pub fn charge(tree: &Tree, record: &Record, model: &Model, sent: &[Message], reply: &Reply) -> Result<()> {
    if model.price == Some(Price::FREE) {
        return Ok(());
    }
    let (store, run_id) = (&tree.recorder.session.store, record.amend(|run| run.run_id));
    // A service that does not count its tokens must not be a way round the budget.
    let is_counted = reply.usage != Usage::default();
    let guess = || Usage {
        input_tokens: sent.iter().map(Message::bytes).sum::<usize>() as u64 / BYTES_IN_A_TOKEN,
        output_tokens: reply.bytes() as u64 / BYTES_IN_A_TOKEN,
    };
    let amount =
        model.price.map(|price| price.of(if is_counted { reply.usage } else { guess() }, reply.cache));
    let (cost, today) = (amount.filter(|_| is_counted), clock::today(tree.workspace().zone));
    tree.recorder.persistently(|| store.charge(run_id, cost, today, amount.unwrap_or(0.0)))?;
    let total = store.cost_of(run_id)?;
    record.amend(|run| run.cost = total);
    alert_if_used_up(tree, record).map(drop)
}

/// Gives the refusal, if it is. The event fires once for each limit in each day or month.
fn alert_if_used_up(tree: &Tree, record: &Record) -> Result<Option<Error>> {
    let (recorder, workspace) = (&tree.recorder, tree.workspace());
    let (session, today) = (recorder.session, clock::today(workspace.zone));
    let allowances = session.store.allowances(&workspace.settings.budget, today)?;
    let Some(allowance) = allowances.into_iter().rfind(|it| it.is_used_up()) else { return Ok(None) };
    let (period, message) = (allowance.period, format!("the budget for models is used up: {allowance}"));
    let (run_id, tool_name) = record.amend(|run| (run.run_id, run.tool_name.clone()));
    let payload = json!({"run_id": run_id, "tool_name": tool_name, "period": period, "limit": allowance.limit,
        "spent": allowance.spent, "message": message});
    let payload = payload.as_object().cloned().unwrap_or_default();
    let event = Event::new(BUDGET_EXCEEDED, payload, recorder.origin.causes.clone());
    session.sync_kinds(&[Kind::Trigger])?;
    session.store.atomically(Durability::Normal, || {
        match session.store.note_exceeded(&allowance, today)? {
            true => events::enqueue(session, &recorder.mask, &event).map(drop),
            false => Ok(()),
        }
    })?;
    Ok(Some(
        Error::denied(message)
            .hint(format!("raise `budget.{period}` in tools.yaml, or wait for the next {period}")),
    ))
}
