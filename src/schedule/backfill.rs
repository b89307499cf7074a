//! Runs a tool once for each day of a range.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use chrono::NaiveDate;

use super::calendar::{date_parameter, day_in};
use super::notice::{Notice, Observer, Relay};
use crate::domain::{Object, Run, RunId, Status};
use crate::error::{Context, Error, Result};
use crate::events::Dispatcher;
use crate::limits;
use crate::pipeline::{self, Request};
use crate::stop::Stop;
use crate::workspace::{Catalog, Session, Workspace};

pub struct Backfill {
    /// Everything but the date.
    request: Request,
    pub parameter: String,
    /// Oldest first.
    pub days: Vec<NaiveDate>,
    /// The days of the range that are left out.
    pub completed_before: usize,
    /// Runs that await approval. Asking a second time for their days would have them done twice.
    parked: BTreeMap<NaiveDate, RunId>,
}

impl Backfill {
    /// Checks the tool and its input once, so that a mistake is one error and not a failed run for each day.
    pub fn plan(
        session: &Session,
        request: Request,
        from: NaiveDate,
        to: NaiveDate,
        force: bool,
    ) -> Result<Self> {
        let catalog = Catalog::load(session, &request.tool, request.origin.when_broken)?;
        let tool = catalog.root.clone();
        if !tool.enabled {
            return Err(Error::denied(format!("{} is disabled", tool.name))
                .hint(format!("`tools enable {}` turns it on", tool.name)));
        }
        let parameter = date_parameter(&tool).ok_or_else(|| {
            Error::usage(format!("{} has no date parameter to backfill", tool.name))
                .hint("give it `scope_keys: [date]`")
        })?;
        if request.input.contains_key(&parameter) {
            return Err(Error::usage(format!("`{parameter}` is set by --from and --to")));
        }
        if from > to {
            return Err(Error::usage(format!("--from {from} is after --to {to}"))
                .hint("swap them: days run oldest first"));
        }
        let range: Vec<NaiveDate> =
            from.iter_days().take_while(|day| *day <= to).take(limits::BACKFILL_DAYS + 1).collect();
        if range.len() > limits::BACKFILL_DAYS {
            return Err(Error::usage(format!(
                "{from} to {to} is more than the limit of {} days",
                limits::BACKFILL_DAYS
            )));
        }
        let mut backfill =
            Self { request, parameter, days: range, completed_before: 0, parked: BTreeMap::new() };
        let mut subject: Object =
            pipeline::prepare_with(session, catalog, backfill.request_for(from))?.input().clone();
        subject.retain(|key, _| {
            *key != backfill.parameter
                && (tool.scope_keys.contains(key) || backfill.request.input.contains_key(key))
        });
        if !force {
            backfill.heed_earlier_runs(session, &subject)?;
        }
        Ok(backfill)
    }

    /// `subject` is what else a run must have been about. What a fallback did is redone once there is a model.
    fn heed_earlier_runs(&mut self, session: &Session, subject: &Object) -> Result<()> {
        let (mut completed, has_model) = (BTreeSet::new(), session.workspace.settings.model.is_some());
        session.store.each_occurrence(&self.request.tool, |run| {
            let is_same = subject.iter().all(|(key, value)| run.scope.get(key) == Some(value));
            let Some(day) = day_in(&run.scope, &self.parameter).filter(|_| is_same) else { return };
            match run.status {
                Status::Completed if !(run.fell_back && has_model) => _ = completed.insert(day),
                Status::AwaitingApproval => _ = self.parked.insert(day, run.run_id),
                _ => {}
            }
        })?;
        let all = self.days.len();
        self.days.retain(|day| !completed.contains(day));
        self.completed_before = all - self.days.len();
        Ok(())
    }

    /// The parked run that stands for a day. A backfill that brings confirmations runs the day itself, so it
    /// cancels that run, unless it is part of another tool's.
    fn still_parked(&self, session: &Session, day: NaiveDate, stop: &Stop) -> Result<Option<Run>> {
        let run = self.parked.get(&day).map(|id| session.store.run(*id)).transpose()?.flatten();
        let Some(run) = run.filter(|run| run.status == Status::AwaitingApproval) else { return Ok(None) };
        let grants = &self.request.origin.grants;
        if !grants.yes && grants.allow.is_empty() {
            return Ok(Some(run));
        }
        if run.parent_run_id.is_none() {
            pipeline::cancel(session, &run, stop)?;
        }
        Ok(None)
    }

    fn request_for(&self, day: NaiveDate) -> Request {
        let mut input = self.request.input.clone();
        input.insert(self.parameter.clone(), day.to_string().into());
        Request {
            is_typed: self.request.is_typed,
            ..Request::new(self.request.tool.clone(), input, self.request.origin.clone())
        }
    }

    /// A day that fails does not stop the rest. Gives the runs by day; `stop` leaves later days without one.
    pub fn run(
        &self,
        workspace: &Workspace,
        jobs: usize,
        stop: &Stop,
        observer: Observer,
    ) -> Result<Vec<(NaiveDate, Run)>> {
        let waiting = Mutex::new(self.days.iter().copied());
        let next_day = || waiting.lock().ok()?.next().filter(|_| stop.check().is_ok());
        let work = || -> Result<Vec<(NaiveDate, Run)>> {
            let (session, frontend) = (&Session::open(workspace.clone())?, &Relay(observer));
            let run_day = |day| {
                if let Some(run) = self.still_parked(session, day, stop)? {
                    observer(Notice::Run(&run));
                    return Ok((day, run));
                }
                let run = pipeline::run_recorded(session, self.request_for(day), stop, frontend)?;
                Dispatcher { session, stop, frontend }
                    .dispatch()?
                    .iter()
                    .for_each(|handled| observer(Notice::Handled(handled)));
                Ok((day, run))
            };
            std::iter::from_fn(next_day).map(run_day).collect()
        };
        let mut runs = std::thread::scope(|scope| {
            let start =
                |_| std::thread::Builder::new().stack_size(limits::RUN_STACK_BYTES).spawn_scoped(scope, work);
            let threads: Result<Vec<_>, _> = (0..jobs.min(self.days.len())).map(start).collect();
            let ended =
                threads.context(|| "cannot start the runs".into())?.into_iter().map(|thread| thread.join());
            ended
                .map(|runs| runs.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect::<Result<Vec<_>>>()
        })?
        .concat();
        runs.sort_by_key(|(day, _)| *day);
        Ok(runs)
    }
}
