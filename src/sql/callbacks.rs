//! What SQLite's callbacks and our SQL functions know of the script in progress.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chrono::NaiveDate;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

use super::rules::SqlRules;
use crate::clock::{Clock, Zone};
use crate::domain::Name;
use crate::error::Error;
use crate::stop::Stop;

/// On whose behalf a script runs.
#[derive(Debug, Clone)]
pub struct SqlCaller {
    pub root_tool: Name,
    pub today: NaiveDate,
    pub zone: Zone,
    /// The depth that events caused by the script get.
    pub event_depth: u32,
}

/// The state of the script in progress.
#[derive(Default)]
pub(super) struct ScriptState {
    /// Set only while a user's statement is prepared or run.
    pub rules: Option<SqlRules>,
    pub stop: Option<Stop>,
    pub caller: Option<SqlCaller>,
    pub tables_read: BTreeSet<String>,
    /// Why a callback ended the statement. SQLite itself only says "not authorized" or "interrupted".
    pub reason: Option<Error>,
}

/// The state that a connection shares with its callbacks and functions.
#[derive(Clone)]
pub(super) struct CallbackState {
    current: Arc<Mutex<ScriptState>>,
    pub clock: Clock,
}

impl CallbackState {
    pub fn new(clock: Clock) -> Self {
        Self {
            current: Arc::default(),
            clock,
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, ScriptState> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn caller(&self) -> Option<SqlCaller> {
        self.lock().caller.clone()
    }

    pub fn authorize(&self, request: &AuthContext) -> Authorization {
        let mut current = self.lock();
        if current.rules.is_some()
            && let AuthAction::Read { table_name, .. } = request.action
        {
            current.tables_read.insert(table_name.to_lowercase());
        }
        let Some(Err(refusal)) = current.rules.map(|rules| rules.judge(request)) else {
            return Authorization::Allow;
        };
        current.reason.get_or_insert(refusal);
        Authorization::Deny
    }

    /// Whether a user's statement is running and must end. Our own are left to finish.
    pub fn should_interrupt(&self) -> bool {
        let is_users = self.lock().rules.is_some();
        is_users && self.is_stopped()
    }

    pub fn is_stopped(&self) -> bool {
        let mut current = self.lock();
        let Some(Err(reason)) = current.stop.as_ref().map(Stop::check) else {
            return false;
        };
        current.reason = Some(reason);
        true
    }
}
