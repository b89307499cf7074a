//! Gives up the work that a trigger has missed.

use serde::Serialize;

use crate::domain::{Name, Object};
use crate::error::Result;
use crate::sql::Durability;
use crate::workspace::{Session, WhenBroken};

#[derive(Serialize)]
pub struct Dismissed {
    pub trigger_name: Name,
    /// The days that were given up, each as the parameters that name it.
    pub days: Vec<Object>,
    /// Whether there was anything to give up.
    pub changed: bool,
}

/// Forgets the trigger's undone days and missed slots. A failure stays: only a success shows that the job works.
pub fn dismiss(session: &Session, name: &Name) -> Result<Dismissed> {
    session.trigger(name, WhenBroken::UseLastGood)?;
    session.store.write(Durability::Full, |tx| {
        let days = tx.settle_days(name, |_| true)?;
        let had_miss = tx.health_record(name)?.miss.is_some();
        tx.forget_miss(name)?;
        Ok(Dismissed {
            trigger_name: name.clone(),
            changed: had_miss || !days.is_empty(),
            days: days.into_iter().map(|day| day.dates).collect(),
        })
    })
}
