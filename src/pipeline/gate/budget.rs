//! Counts what requests to models cost, and refuses them once the budget is used up.

use serde_json::json;

use crate::domain::{CacheUse, Event, Kind, Price, Usage};
use crate::error::{Error, Result};
use crate::events::{self, BUDGET_EXCEEDED};
use crate::llm::Model;
use crate::mask::Mask;
use crate::pipeline::record::{Record, Recorder};
use crate::sql::Durability;
use crate::workspace::Session;

/// For guessing tokens from bytes. Few languages need more tokens than this gives.
const BYTES_IN_A_TOKEN: usize = 3;

/// Charges requests to the workspace, and to the run that makes them if there is one.
#[derive(Clone, Copy)]
pub struct CostMeter<'a> {
    session: &'a Session,
    mask: &'a Mask,
    run: Option<(&'a Recorder<'a>, &'a Record<'a>)>,
}

/// The size of one request and its answer.
pub struct Exchange {
    /// The tokens as the service counts them; all zero if it does not.
    pub usage: Usage,
    pub cache: CacheUse,
    pub bytes_sent: usize,
    pub bytes_received: usize,
}

impl<'a> CostMeter<'a> {
    pub fn of_run(recorder: &'a Recorder<'a>, record: &'a Record<'a>) -> Self {
        Self {
            session: recorder.session,
            mask: &recorder.mask,
            run: Some((recorder, record)),
        }
    }

    pub fn of_workspace(session: &'a Session, mask: &'a Mask) -> Self {
        Self {
            session,
            mask,
            run: None,
        }
    }

    /// Fails if `model` may not be sent another request.
    pub fn check(self, model: &Model) -> Result<()> {
        match model.price {
            _ if self.session.workspace.settings.budget.is_empty() => Ok(()),
            None => Err(model.lacks_price()),
            Some(price) if price == Price::FREE => Ok(()),
            Some(_) => match self.alert_if_used_up()? {
                Some(refusal) => Err(refusal),
                None => Ok(()),
            },
        }
    }

    pub fn charge(self, model: &Model, exchange: &Exchange) -> Result<()> {
        if model.price == Some(Price::FREE) {
            return Ok(());
        }
        // A service that does not count its tokens must not be a way round the budget.
        let is_counted = exchange.usage != Usage::default();
        let guess = Usage {
            input_tokens: (exchange.bytes_sent / BYTES_IN_A_TOKEN) as u64,
            output_tokens: (exchange.bytes_received / BYTES_IN_A_TOKEN) as u64,
        };
        let usage = if is_counted { exchange.usage } else { guess };
        let amount = model.price.map(|price| price.of(usage, exchange.cache));
        // A guess counts against the budget, but is not shown as the run's cost.
        let known_cost = if is_counted { amount } else { None };

        let store = &self.session.store;
        let today = self.session.workspace.today();
        let write = |run_id| store.charge(run_id, known_cost, today, amount.unwrap_or(0.0));
        match self.run {
            Some((recorder, record)) => {
                let run_id = record.run().run_id;
                recorder.retry_write(|| write(Some(run_id)))?;
                let total = store.cost_of(run_id)?;
                record.update(|run| run.cost = total);
            }
            None => write(None)?,
        }
        self.alert_if_used_up()?;
        Ok(())
    }

    /// Returns the refusal if the budget is used up, and fires `budget.exceeded` once for each limit in each day or
    /// month.
    fn alert_if_used_up(self) -> Result<Option<Error>> {
        let session = self.session;
        let today = session.workspace.today();
        let allowances = session
            .store
            .allowances(&session.workspace.settings.budget, today)?;
        let Some(allowance) = allowances
            .into_iter()
            .rfind(|allowance| allowance.is_used_up())
        else {
            return Ok(None);
        };

        let message = allowance.refusal();
        let (run_id, tool_name) = self
            .run
            .map(|(_, record)| (record.run().run_id, record.run().tool_name.clone()))
            .unzip();
        let payload = json!({
            "run_id": run_id,
            "tool_name": tool_name,
            "period": allowance.period,
            "limit": allowance.limit,
            "spent": allowance.spent,
            "message": message,
        });
        let causes = self
            .run
            .map(|(recorder, _)| recorder.origin.causes.clone())
            .unwrap_or_default();
        let event = Event::new(
            BUDGET_EXCEEDED,
            payload.as_object().cloned().unwrap_or_default(),
            causes,
            session.store.now(),
        );

        session.sync_kinds(&[Kind::Trigger])?;
        session.store.write(Durability::Normal, |tx| {
            if tx.note_exceeded(&allowance, today)? {
                events::enqueue(tx, session, self.mask, &event)?;
            }
            Ok(())
        })?;
        Ok(Some(Error::denied(message).hint(allowance.remedy())))
    }
}
