//! The traits between the driver and whatever does a tool's work. A test can replace either side.

use serde_json::Value;

use super::artifacts::Artifacts;
use super::cleanup::WorkResult;
use super::gate::Permit;
use super::task::{Call, CallResult, Halt};
use crate::domain::{CallKey, Name, Object, SkipReason, Tool};
use crate::error::{Error, Result};
use crate::store::CallOutline;

/// How an attempt succeeded.
pub enum Outcome {
    Output(Value),
    /// There was nothing to do. The text says why, and becomes the run's hint.
    Skipped(SkipReason, String),
}

pub trait Executor: Sync {
    /// Makes one attempt. It must call `Permit::begin_work` before the tool's own work, which makes the `finally`
    /// pending.
    fn execute(&self, permit: &mut Permit, calls: &mut dyn Calls) -> Result<Outcome, Halt>;

    /// Runs the tool's `finally`.
    fn clean_up(
        &self,
        permit: &Permit,
        work: &WorkResult,
        calls: &mut dyn Calls,
    ) -> Result<(), Halt>;
}

/// How a run reaches its children. Calls that are started before a `wait` run side by side, as far as the tree has call
/// slots. Those that have not returned when the attempt ends are cancelled.
pub trait Calls {
    /// A tool that this run can reach.
    fn tool(&self, name: &Name) -> Option<&Tool>;

    /// The scope values that fill children's parameters. A model must not be offered these.
    fn scope(&self) -> &Object;

    /// A call that this attempt made before it parked, and has not started again.
    fn prior_call(&self, key: &CallKey) -> Option<&CallOutline>;

    fn all_prior_calls(&self) -> Vec<&CallOutline>;

    /// The artifacts of the calls that have returned so far.
    fn artifacts(&self) -> &Artifacts;

    /// Records a call as queued, ahead of its `start`.
    fn announce(&mut self, call: Call) -> Result<()>;

    /// If the first of these announced calls needs confirmation, asks for it together with all the others that do.
    /// `said` is what the model wrote beside them.
    fn ask_ahead(&mut self, keys: &[CallKey], said: &str) -> Result<()>;

    /// Starts a call. If a call with that key began earlier, it goes on as it was or gives what it returned, whatever
    /// `call` says now.
    fn start(&mut self, call: Call) -> Result<()> {
        self.start_within(usize::MAX, call)
    }

    /// Like `start`, once fewer than `max_parallel` calls are running. A parked call counts as running.
    fn start_within(&mut self, max_parallel: usize, call: Call) -> Result<()>;

    /// Takes back the started calls that have no record yet.
    fn withdraw_new(&mut self);

    /// Takes back every started call that is not running, and any that parks from now on.
    fn withdraw_all(&mut self);

    /// Waits for the next started call to end, and returns it with its key; `None` when there is no more. A call that
    /// parks goes on as soon as it can, and this is `Halt::Parked` once only parked calls are left. It fails when the
    /// parent was stopped, or nothing can be recorded.
    fn wait(&mut self) -> Result<Option<(CallKey, CallResult)>, Halt>;

    /// Starts one call and waits for it, when no other is running.
    fn call(&mut self, call: Call) -> Result<CallResult, Halt> {
        self.start(call)?;
        let (_, returned) = self.wait()?.ok_or_else(Error::own_fault)?;
        Ok(returned)
    }
}
