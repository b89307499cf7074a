//! Between the driver and whatever does a tool's work. A test can stand on either side.

use serde_json::Value;

use super::cleanup::Ended;
use super::gate::Permit;
use super::task::{Call, Returned};
use crate::domain::{Name, Object, Status, Tool};
use crate::error::{Error, Result};

/// How an attempt ended, unless it failed.
pub enum Outcome {
    Output(Value),
    /// There was nothing to do.
    Skipped,
    /// It waits for an approval, its own or a call's. Nothing of it is running.
    Parked,
}

pub trait Executor: Sync {
    /// One attempt.
    fn execute(&self, permit: &mut Permit, calls: &mut dyn Calls) -> Result<Outcome>;

    /// The tool's `finally`. False when a step of it has parked.
    fn clean_up(&self, permit: &Permit, ended: &Ended, calls: &mut dyn Calls) -> Result<bool>;
}

/// A call that this attempt made before it parked.
pub struct Earlier<'a> {
    pub key: &'a str,
    pub tool: &'a Name,
    pub status: Status,
    /// It has started or ended, so it can only be resumed. Any other is as if it had not been made.
    pub has_begun: bool,
}

/// How a run reaches its children. Calls that are started before a `wait` go side by side, as far as
/// the tree has places. Those that have not returned when the attempt ends are cancelled.
pub trait Calls {
    /// A tool that this run can reach.
    fn tool(&self, name: &Name) -> Option<&Tool>;

    /// The scope values that fill children's parameters. A model must not be offered these.
    fn scope(&self) -> &Object;

    fn earlier(&self, key: &str) -> Option<Earlier<'_>>;

    fn all_earlier(&self) -> Vec<Earlier<'_>>;

    /// Records a call as queued, ahead of its `start`.
    fn announce(&mut self, call: Call) -> Result<()>;

    /// If the first of these announced calls needs confirmation, asks for it together with all the others that do.
    /// `said` is what the model wrote beside them.
    fn ask_ahead(&mut self, keys: &[String], said: &str) -> Result<()>;

    /// A key that has begun earlier goes on as it was, or gives what it returned, whatever `call` says now.
    fn start(&mut self, call: Call) -> Result<()> {
        self.start_within(usize::MAX, call)
    }

    /// Like `start`, once fewer than `places` calls are going. One that parks from now on keeps its place.
    fn start_within(&mut self, places: usize, call: Call) -> Result<()>;

    /// Takes back the started calls that still wait for a place.
    fn withdraw(&mut self);

    /// The next started call to end or park, with its key; `None` when there is no more. It fails when the
    /// parent was stopped, or nothing can be recorded.
    fn wait(&mut self) -> Result<Option<(String, Returned)>>;

    /// Starts one call and waits for it, when no other is going.
    fn call(&mut self, call: Call) -> Result<Returned> {
        self.start(call)?;
        self.wait()?
            .map(|(_, returned)| returned)
            .ok_or_else(Error::own_fault)
    }
}
