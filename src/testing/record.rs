//! Writes the test that replays a past run.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use chrono::SecondsFormat;
use serde_json::{Value, json};

use super::outcome::{self, ObservedRun, TestOutcome};
use super::{Fixture, check, run_test};
use crate::domain::{
    Action, CallKey, Finish, Name, Object, Reply, Run, Severity, Status, Tool, TransformAction,
};
use crate::error::{Error, Result};
use crate::journal::{Journal, Setup};
use crate::mask::Mask;
use crate::pipeline::Origin;
use crate::sql::{self, SqlCaller, SqlScript};
use crate::stop::Stop;
use crate::store::{ApprovalVerdict, Store};
use crate::workspace::read::read_tests;
use crate::workspace::test_case::Aspect;
use crate::workspace::{Session, WhenBroken};
use crate::{limits, text, yaml};

pub struct Recording {
    pub text: String,
    /// Why the test does not pass as the definitions are now.
    pub failures: Vec<String>,
}

struct TestRecorder<'a> {
    session: &'a Session,
    origin: Origin,
    root: &'a Run,
    stop: &'a Stop,
    /// Each mock, with the run that it stands for.
    mocks: Vec<(&'a Run, Object)>,
    /// Each entry of `expect.calls`, with its run.
    calls: Vec<(&'a Run, Object)>,
    approved: BTreeSet<&'a Name>,
    denied: BTreeSet<&'a Name>,
    parked: Vec<&'a Name>,
    has_fallen_back: bool,
    /// The command or request of the root itself.
    outgoing: Object,
}

pub fn record(session: &Session, run: Run, stop: &Stop) -> Result<Recording> {
    let origin: Origin = session
        .store
        .origin(run.cid)?
        .unwrap_or_else(|| Origin::manual(&session.workspace));
    if let Some(reason) = why_not_replayable(&run, &origin) {
        let id = run.run_id.short();
        return Err(
            Error::usage(format!("run {id} cannot be replayed: {reason}"))
                .hint("`tools history` lists the runs"),
        );
    }
    session.tool(&run.tool_name, WhenBroken::Refuse)?;
    session.sync()?;

    let root = &session.store.with_children(run)?;
    let mut recorder = TestRecorder {
        session,
        origin,
        root,
        stop,
        mocks: Vec::new(),
        calls: Vec::new(),
        approved: BTreeSet::new(),
        denied: BTreeSet::new(),
        parked: Vec::new(),
        has_fallen_back: false,
        outgoing: Object::new(),
    };
    recorder.visit(root)?;

    // The first replay completes the test, and the second checks the text that the user gets.
    let fixture = Fixture::new((*session.workspace).clone())?;
    if let Some(outcome) = replay(&recorder.text()?, &fixture, stop)?.outcome {
        recorder.adopt(&outcome);
    }
    let text = recorder.text()?;
    Ok(Recording {
        failures: replay(&text, &fixture, stop)?.failures,
        text,
    })
}

fn why_not_replayable(run: &Run, origin: &Origin) -> Option<String> {
    let status = run.status();
    if matches!(
        status,
        Status::Queued | Status::Running | Status::Cancelled | Status::Interrupted
    ) {
        return Some(format!("it is {status}"));
    }
    if let Some(turn) = &origin.options.turn
        && turn.message.is_some()
    {
        return Some("it is a turn of `tools talk`".into());
    }
    if origin.cleans_up_after.is_some() {
        return Some("it is the finally of another run".into());
    }
    None
}

struct TestReplay {
    failures: Vec<String>,
    /// There is none if the text is no valid test.
    outcome: Option<TestOutcome>,
}

/// A recorded test lets no tool run for real, so a replay has no effect.
fn replay(text: &str, fixture: &Fixture, stop: &Stop) -> Result<TestReplay> {
    let reading = read_tests("", text, &Default::default())
        .pop()
        .ok_or_else(Error::own_fault)?;
    let Some(test) = &reading.test else {
        return Ok(TestReplay {
            failures: reading
                .problems
                .into_iter()
                .map(|problem| problem.message)
                .collect(),
            outcome: None,
        });
    };
    let outcome = run_test(test, fixture, stop)?;
    let mut failures = Vec::new();
    for finding in check::findings(test, &outcome) {
        if finding.severity == Severity::Error {
            failures.push(finding.error.message);
        }
    }
    Ok(TestReplay {
        failures,
        outcome: Some(outcome),
    })
}

impl<'a> TestRecorder<'a> {
    fn visit(&mut self, run: &'a Run) -> Result<()> {
        self.add_approval(run)?;
        if run.started_at.is_none() {
            return Ok(());
        }
        let store = &self.session.store;
        let is_root = run.run_id == self.root.run_id;
        // An inline step has no definition of its own, and is a command.
        let tool = store.tool(&run.tool_name)?.map(|entry| entry.definition);
        let children = run.children.as_deref().unwrap_or_default();
        let falls_back = children
            .iter()
            .any(|child| child.call == Some(CallKey::Fallback));
        self.has_fallen_back |= falls_back;

        let mut mock_replaces_children = false;
        let mut call = without_empty(json!({"tool": run.tool_name, "with": run.scope}));
        match tool.as_ref().map(|tool| (tool, &tool.action)) {
            _ if run.status() == Status::Skipped => {
                mock_replaces_children = !is_root;
                self.mocks
                    .push((run, without_empty(json!({"skipped": true}))));
            }
            Some((_, Action::Steps(_))) => {}
            // The test's own journal takes the card.
            Some((_, Action::Query(query)))
                if query.database.is_none() && run.card_id.is_some() => {}
            _ if falls_back => {}
            // The rows that a transform read are not on record, and by now it has often changed them.
            Some((_, Action::Transform(transform))) if transform.query.is_some() && !is_root => {
                mock_replaces_children = true;
                self.mocks.push((run, mock_of_ending(run)));
            }
            Some((tool, _)) if tool.uses_model() => {
                self.add_conversations(run, tool)?;
                add_prompts(&mut call, store, run)?;
            }
            _ if run.status() == Status::AwaitingApproval => {}
            _ => {
                let mut mock = mock_of_ending(run);
                if !is_root && !children.is_empty() {
                    mock.insert("own_work".into(), true.into());
                }
                self.mocks.push((run, mock));
            }
        }

        if !is_root {
            self.calls.push((run, call));
        }
        if !mock_replaces_children {
            for child in children {
                self.visit(child)?;
            }
        }
        Ok(())
    }

    fn add_approval(&mut self, run: &'a Run) -> Result<()> {
        let Some(request) = self.session.store.approvals_of(run.run_id)?.pop() else {
            return Ok(());
        };
        let Some(decision) = request.decision else {
            self.parked.push(&run.tool_name);
            return Ok(());
        };
        if decision.verdict == ApprovalVerdict::Approved {
            self.approved.insert(&run.tool_name);
        } else {
            self.denied.insert(&run.tool_name);
        }
        Ok(())
    }

    /// Adds a mock of the model for each of the run's attempts.
    fn add_conversations(&mut self, run: &'a Run, tool: &Tool) -> Result<()> {
        let stored = self.session.store.messages(run.run_id)?;
        let rows = match &tool.action {
            Action::Transform(action) if action.query.is_some() || action.write_query.is_some() => {
                Some(self.rows_now(run, action)?)
            }
            _ => None,
        };
        for attempt in 1..=run.attempts {
            let mut replies = Vec::new();
            let mut ends_with_reply = false;
            for stored in &stored {
                if stored.attempt == attempt && !stored.remembered {
                    let reply = stored.message.reply();
                    ends_with_reply = reply.is_some();
                    replies.extend(reply.map(mock_of_reply));
                }
            }
            let has_failed = attempt < run.attempts || run.status().is_failure();
            if has_failed && !ends_with_reply {
                replies.push(json!({"error": run.error().unwrap_or("the service failed")}));
            }

            let mut mock = Object::new();
            if let Some(rows) = &rows {
                mock.insert("rows".into(), json!(rows));
            }
            mock.insert("replies".into(), replies.into());
            self.mocks.push((run, mock));
        }
        Ok(())
    }

    /// What the transform's query gives today, since the rows that it read are not on record.
    fn rows_now(&self, run: &Run, action: &TransformAction) -> Result<Vec<Object>> {
        let Some(sql) = &action.query else {
            return Ok(Vec::new());
        };
        let workspace = &self.session.workspace;
        let today = self.origin.time.today;
        let zone = self.origin.time.zone;
        let caller = SqlCaller {
            root_tool: run.tool_name.clone(),
            today,
            zone,
            event_depth: 0,
        };
        let script = SqlScript {
            sql,
            parameters: &run.scope,
            may_write: false,
            expected_rows: None,
            stop: self.stop,
            caller,
        };
        let mut vars = workspace.settings.vars.clone();
        vars.extend(self.origin.options.vars.clone());
        let mut variables = crate::domain::Variables::default().with("vars", &vars);
        for (name, value) in &run.scope {
            variables.set(name, value);
        }
        variables.set_env(workspace.env_view(false));
        let outcome = match &action.database {
            Some(path) => sql::run_on_file(
                &workspace.path(&path.render(&variables)?),
                &script,
                workspace.surroundings.clock,
            ),
            None => {
                let journal = Journal::of(workspace)?;
                journal.mirror(&Setup::of(workspace)?)?;
                journal.run_alone(&script)
            }
        };
        Ok(outcome
            .map_err(|error| error.within(format!("the query of {}", run.tool_name)))?
            .rows)
    }

    /// Takes from a replay what history cannot tell: each call's command or request, the order that a test gives to
    /// calls that ran side by side, and which mocks are reached.
    fn adopt(&mut self, outcome: &TestOutcome) {
        let mut positions: HashMap<(&Name, &Object), VecDeque<usize>> = HashMap::new();
        for (position, run) in outcome.runs.iter().enumerate() {
            if !run.is_root
                && let Some(input) = run.get(Aspect::With).as_object()
            {
                positions
                    .entry((&run.callee.name, input))
                    .or_default()
                    .push_back(position);
            }
        }
        let mut ordered = BTreeMap::new();
        let mut not_replayed = Vec::new();
        for (run, mut call) in self.calls.drain(..) {
            let same_calls = positions.get_mut(&(&run.tool_name, &run.scope));
            if let Some(position) = same_calls.and_then(VecDeque::pop_front) {
                call.extend(outgoing(&outcome.runs[position]));
                ordered.insert(position, (run, call));
            } else {
                not_replayed.push((run, call));
            }
        }
        self.calls.extend(ordered.into_values());
        self.calls.extend(not_replayed);
        self.outgoing = outcome.runs.first().map(outgoing).unwrap_or_default();

        if outcome.executor.faults.is_empty() {
            for (index, mock) in std::mem::take(&mut self.mocks).into_iter().enumerate() {
                if outcome.executor.used.contains_key(&index) {
                    self.mocks.push(mock);
                }
            }
        }
    }

    /// Where a tool was called with several inputs, each mock says which input it is for.
    fn mocks_by_tool(&self) -> Object {
        let mut by_tool = Object::new();
        for mocks in self
            .mocks
            .chunk_by(|(one, _), (next, _)| one.tool_name == next.tool_name)
        {
            let (first, _) = mocks[0];
            let has_several_inputs = mocks.iter().any(|(run, _)| run.scope != first.scope);
            let mut written = Vec::new();
            for (run, mock) in mocks {
                let mut fields = Object::new();
                if has_several_inputs {
                    fields.insert("with".into(), json!(run.scope));
                }
                fields.extend(mock.clone());
                written.push(Value::Object(fields));
            }
            let value = match written.len() {
                1 => written.remove(0),
                _ => written.into(),
            };
            by_tool.insert(first.tool_name.to_string(), value);
        }
        by_tool
    }

    /// The fields that say what to start, and what stands in for the world.
    fn setup(&self) -> Object {
        let time = &self.origin.time;
        let now = time.now.with_timezone(&time.zone);
        let mut fields = json!({
            "tool": self.root.tool_name,
            "input": self.root.scope,
            "now": now.to_rfc3339_opts(SecondsFormat::Secs, true),
        });
        if time.today != now.date_naive() {
            fields["today"] = json!(time.today);
        }
        fields["timezone"] = json!(time.zone);
        fields["vars"] = json!(self.origin.options.vars);
        if self.has_fallen_back {
            fields["model"] = json!("none");
        }
        if !self.approved.is_empty() {
            fields["approve"] = json!(self.approved);
        }
        if !self.denied.is_empty() {
            fields["deny"] = json!(self.denied);
        }
        fields["mocks"] = self.mocks_by_tool().into();
        without_empty(fields)
    }

    fn expectations(&self) -> Result<Object> {
        let root = self.root;
        let mut expect = Object::new();
        expect.insert("status".into(), json!(root.status()));
        if root.status() == Status::Failed
            && let Some(error) = root.error()
        {
            expect.insert("error".into(), error.into());
        }
        if !self.parked.is_empty() {
            expect.insert("parked".into(), json!(self.parked));
        }
        if root.status() == Status::Completed && !root.output_truncated {
            expect.insert("output".into(), root.output.clone());
        }
        add_prompts(&mut expect, &self.session.store, root)?;
        expect.extend(self.outgoing.clone());

        let mut calls = Vec::new();
        for (_, call) in &self.calls {
            calls.push(match call.len() {
                1 => call["tool"].clone(),
                _ => json!(call),
            });
        }
        expect.insert("calls".into(), calls.into());
        Ok(expect)
    }

    fn text(&mut self) -> Result<String> {
        // The mocks take the order that they have in the file, since a replay names each by its index.
        self.mocks.sort_by_key(|(run, _)| &run.tool_name);
        let mut test = self.setup();
        test.insert("expect".into(), self.expectations()?.into());
        // A secret may have been declared since, and rows come straight from their database.
        let body = yaml::to_string(&Mask::of(self.session)?.object(&test))?;
        if body.len() > limits::FILE_BYTES - 200 {
            let limit = limits::in_words(limits::FILE_BYTES);
            return Err(Error::usage(format!(
                "its test would be larger than the limit of {limit} for a file"
            ))
            .hint("record a smaller run, or one of its calls"));
        }
        let id = self.root.run_id.short();
        let calls = text::count(self.calls.len(), "call");
        Ok(format!(
            "# Recorded from run {id}, which made {calls}. It holds that run's data, with secrets masked.\n{body}"
        ))
    }
}

fn add_prompts(fields: &mut Object, store: &Store, run: &Run) -> Result<()> {
    for (aspect, prompt) in outcome::prompts(store, run)? {
        fields.insert(aspect.to_string(), prompt);
    }
    Ok(())
}

/// What a call's templates made of its input. History has only the input, so this comes from a replay.
fn outgoing(run: &ObservedRun) -> Object {
    let mut fields = Object::new();
    for aspect in [Aspect::Command, Aspect::Stdin, Aspect::Request] {
        fields.insert(aspect.to_string(), run.get(aspect).clone());
    }
    without_empty(fields.into())
}

/// The entries of `map` that are neither null nor an empty map.
fn without_empty(map: Value) -> Object {
    let Value::Object(mut entries) = map else {
        return Object::new();
    };
    entries.retain(|_, value| !value.is_null() && *value != json!({}));
    entries
}

fn mock_of_ending(run: &Run) -> Object {
    let mut mock = match run.status() {
        Status::TimedOut => return without_empty(json!({"timeout": true})),
        Status::Completed if run.exit_code == Some(0) => Object::new(),
        Status::Completed => without_empty(json!({"exit_code": run.exit_code})),
        _ => without_empty(json!({"error": run.error(), "exit_code": run.exit_code})),
    };
    if !run.output.is_null() {
        mock.insert("output".into(), run.output.clone());
    }
    mock
}

fn mock_of_reply(reply: &Reply) -> Value {
    if reply.finish == Finish::Answered && reply.tool_calls.is_empty() {
        return reply.content.as_str().into();
    }
    let mut calls = Vec::new();
    for call in &reply.tool_calls {
        let tool = match Name::from_wire(&call.name, []) {
            Some(name) => name.to_string(),
            None => call.name.clone(),
        };
        calls.push(without_empty(json!({"tool": tool, "with": call.arguments})));
    }

    let mut mock = json!({});
    if !reply.content.is_empty() {
        mock["text"] = json!(reply.content);
    }
    if !calls.is_empty() {
        mock["calls"] = json!(calls);
    }
    if reply.finish != Finish::Calls {
        mock["finish"] = json!(reply.finish);
    }
    mock
}
