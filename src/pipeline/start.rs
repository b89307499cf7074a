//! Turns a request into a new tree of calls.

use super::drive::Driver;
use super::executor::Executor;
use super::freshness::forecast::Forecaster;
use super::frontend::{Frontend, OutputMode};
use super::modes::Modes;
use super::preview;
use super::record::{Ownership, Record, Recorder};
use super::render::variables_for;
use super::request::Request;
use super::sources::ToolGlobs;
use super::task::{Lineage, Task};
use super::test_executor::TestExecutor;
use super::tree::Tree;
use crate::clock::Timestamp;
use crate::domain::{Object, Run, StepList, Tool, input};
use crate::error::{Code, Error, Result};
use crate::llm::ModelBackend;
use crate::mask::Mask;
use crate::stop::Stop;
use crate::store::{JobKind, NewJob, Owner, Transaction};
use crate::workspace::{Catalog, Session, internal_error};

/// A request whose tools are loaded and whose input is valid. Nothing has been recorded yet.
pub struct Prepared<'a> {
    pub(super) session: &'a Session,
    pub(super) request: Request,
    pub(super) catalog: Catalog,
    pub(super) input: Object,
    pub(super) model_override: Option<&'a dyn ModelBackend>,
}

/// Loads the tool and checks the input. This is for a caller who is there to be told: an unknown tool or a bad input is
/// an error, and leaves no run.
pub fn prepare(session: &Session, request: Request) -> Result<Prepared<'_>> {
    let load = if request.origin.trigger.is_some() {
        Catalog::load
    } else {
        Catalog::load_typed
    };
    let catalog = load(session, &request.tool, request.origin.options.when_broken)?;
    prepare_with(session, catalog, request)
}

/// Like `prepare`, for a caller that has loaded the tool already.
pub fn prepare_with(
    session: &Session,
    catalog: Catalog,
    mut request: Request,
) -> Result<Prepared<'_>> {
    request.tool.clone_from(&catalog.root.name);
    if catalog.root.internal
        && !(session.workspace.policy.runs_internal_tools && request.origin.trigger.is_none())
    {
        return Err(internal_error(&request.tool));
    }

    // Vars are stored with the run unmasked.
    let vars = &request.origin.options.vars;
    if !vars.is_empty() && Mask::of(session)?.object(vars) != *vars {
        return Err(
            Error::usage("a --var holds a secret").hint("let the tool read it as secrets.NAME")
        );
    }
    if let Some(from) = &request.origin.options.retry_from {
        check_step_exists(&catalog.root, from)?;
    }

    if request.is_typed {
        input::convert_typed(&catalog.root, &mut request.input);
    }
    let given = std::mem::take(&mut request.input);
    match input::resolve(&catalog.root, given, request.origin.time.today) {
        Ok(input) => Ok(Prepared {
            session,
            request,
            catalog,
            input,
            model_override: None,
        }),
        Err(error) => Err(Mask::of(session)?.error(error)),
    }
}

fn check_step_exists(tool: &Tool, id: &str) -> Result<()> {
    let ids: Vec<&str> = tool
        .step_lists()
        .into_iter()
        .filter(|(list, _)| *list == StepList::Steps)
        .flat_map(|(_, steps)| steps)
        .map(|step| step.id.as_str())
        .collect();
    if ids.contains(&id) {
        return Ok(());
    }
    let hint = (!ids.is_empty()).then(|| format!("its steps are {}", ids.join(", ")));
    Err(Error::usage(format!("{} has no step `{id}`", tool.name)).maybe_hint(hint))
}

/// Runs a claimed job, and ends that with the run. No caller is there to be told, so whatever keeps the tool
/// from running is recorded as a failed run. After an error the job is left to recovery.
pub fn run_job(
    session: &Session,
    request: Request,
    owner: Owner,
    stop: &Stop,
    frontend: Frontend,
) -> Result<Run> {
    match prepare(session, request.clone()) {
        Ok(prepared) => prepared.run_with(&Modes, Ownership::Job(owner), stop, frontend),
        Err(error) => refuse(session, request, error, owner, frontend),
    }
}

/// Ends a claimed job with a run that could not even be prepared.
pub fn refuse(
    session: &Session,
    mut request: Request,
    error: Error,
    owner: Owner,
    frontend: Frontend,
) -> Result<Run> {
    if error.code == Code::Storage {
        return Err(error);
    }
    if input::check_size(&request.input).is_err() {
        request = request.without_input();
    }
    let origin = request.origin.clone();
    let recorder = Recorder::new(session, origin, None, Ownership::Job(owner), frontend)?;
    let draft = recorder.new_root(&request, request.tool.as_str(), &request.input);
    Ok(Record::new(&recorder, draft).fail(error)?.run)
}

/// Adds the job for `root`. Call it in the transaction that leaves `root` queued with no owner.
pub fn enqueue_root(tx: &Transaction, kind: JobKind, root: &Run) -> Result<()> {
    tx.enqueue(NewJob {
        kind,
        name: &root.tool_name,
        key: &root.run_id.to_string(),
        is_kept: true,
        width: None,
        run_id: root.run_id,
        work: (),
    })?;
    Ok(())
}

impl<'a> Prepared<'a> {
    pub fn tool(&self) -> &Tool {
        &self.catalog.root
    }

    pub fn input(&self) -> &Object {
        &self.input
    }

    /// Sends every model request of the tree to `model_override`, so that no model, key or price is needed. That ends
    /// if the tree parks.
    pub fn answered_by(self, model_override: &'a dyn ModelBackend) -> Self {
        Self {
            model_override: Some(model_override),
            ..self
        }
    }

    /// The resolved input and what would run or be skipped, with secrets masked.
    pub fn preview(&self) -> Result<Object> {
        let mask = Mask::of(self.session)?;
        let workspace = self
            .session
            .workspace_to_inspect(&self.catalog, &self.request.origin.options.vars);
        let task = &Task::of(&self.catalog.root, self.input.clone());
        let origin = &self.request.origin;
        let mut preview = preview::describe(&workspace, origin, &self.catalog, &mask, task);
        let store = &self.session.store;
        let forecaster = Forecaster::new(&workspace, origin, &self.catalog, store, &mask);
        let forecasts = forecaster.forecasts(&self.input);
        if !forecasts.is_empty() {
            preview.insert("forecast".into(), serde_json::json!(forecasts));
        }
        Ok(preview)
    }

    /// The globs of every tool in reach, as far as this input says what they are. `None` when no tool has `sources`.
    pub fn all_globs(&self) -> Option<Vec<ToolGlobs>> {
        let catalog = &self.catalog;
        if catalog.tools().all(|tool| tool.flow.sources.is_empty()) {
            return None;
        }
        let origin = &self.request.origin;
        let workspace = &self
            .session
            .workspace_to_run(Some(catalog), &origin.options.vars);
        let variables = variables_for(workspace, origin, &catalog.root, &self.input, false);
        let tools = catalog.tools().filter(|tool| tool.flow.has_files());
        let all_globs = tools.filter_map(|tool| ToolGlobs::of(workspace, tool, &variables).ok());
        Some(all_globs.collect())
    }

    /// Runs to a final status, or until the tree parks. The record holds the whole output, and no `children`.
    /// It fails only when the record cannot be written.
    pub fn run(self, stop: &Stop, frontend: Frontend) -> Result<Run> {
        let claim = self.session.store.new_claim()?;
        self.run_with(&Modes, Ownership::Attended(claim.owner), stop, frontend)
    }

    /// Like `run`, with a test's mocks and its answers to questions.
    pub fn run_test(mut self, executor: &'a TestExecutor, stop: &Stop) -> Result<Run> {
        let claim = self.session.store.new_claim()?;
        executor.begin(&self.catalog.root);
        self.model_override = executor.model();
        let frontend = Frontend {
            reading: OutputMode::Whole,
            listener: &|update| executor.answer(update),
            ..Frontend::UNATTENDED
        };
        self.run_with(executor, Ownership::Attended(claim.owner), stop, frontend)
    }

    /// Records the run as queued, for a worker to drive. The record is on the disk when this returns.
    pub fn detach(self) -> Result<Run> {
        let recorder = self.recorder(Ownership::Queued, Frontend::UNATTENDED)?;
        let draft = recorder.new_root(&self.request, &self.tool().display_name, &self.input);
        let root = draft.run.clone();
        Record::new(&recorder, draft)
            .queue_with(|tx| enqueue_root(tx, JobKind::Detached, &root))?;
        Ok(root)
    }

    /// Like `detach`, but it joins the queue only when a scheduler sees that `time` has come.
    pub fn defer(self, time: Timestamp) -> Result<Run> {
        let recorder = self.recorder(Ownership::Queued, Frontend::UNATTENDED)?;
        let mut draft = recorder.new_root(&self.request, &self.tool().display_name, &self.input);
        draft.run.scheduled_for = Some(time);
        let root = draft.run.clone();
        Record::new(&recorder, draft).queue_with(|tx| tx.add_timed_run(root.run_id, time))?;
        Ok(root)
    }

    pub(super) fn run_with(
        self,
        executor: &dyn Executor,
        ownership: Ownership,
        stop: &Stop,
        frontend: Frontend,
    ) -> Result<Run> {
        let recorder = self.recorder(ownership, frontend)?;
        let draft = recorder.new_root(&self.request, &self.tool().display_name, &self.input);
        let task = Task::of(&self.catalog.root, self.input);
        let mut tree = Tree::new(recorder, self.catalog);
        tree.model_override = self.model_override;
        let driver = Driver {
            tree: &tree,
            executor,
        };
        driver.drive_root(draft, task, Lineage::default(), stop)
    }

    fn recorder<'b>(&self, ownership: Ownership, frontend: Frontend<'b>) -> Result<Recorder<'b>>
    where
        'a: 'b,
    {
        let origin = self.request.origin.clone();
        Recorder::new(
            self.session,
            origin,
            Some(&self.catalog),
            ownership,
            frontend,
        )
    }
}
