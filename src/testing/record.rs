//! Writes the test that replays a past run.

use std::collections::{BTreeMap, BTreeSet};

use chrono::SecondsFormat;
use serde_json::{Value, json};

use super::observed::{self, Observed, Seen};
use super::{Fixture, judge, try_out};
use crate::domain::{
    Action, CallKey, Finish, Message, Name, Object, Reply, Run, Severity, Status, Tool,
    TransformAction,
};
use crate::error::{Error, Result};
use crate::journal::{Journal, Setup};
use crate::mask::Mask;
use crate::pipeline::Origin;
use crate::sql::{self, SqlCaller, SqlScript};
use crate::stop::Stop;
use crate::store::ApprovalVerdict;
use crate::workspace::read::read_tests;
use crate::workspace::test_case::Aspect;
use crate::workspace::{Session, WhenBroken};
use crate::{limits, text, yaml};

pub struct Recording {
    pub text: String,
    /// Why it does not pass as the definitions are now.
    pub failures: Vec<String>,
}

struct Recorder<'a> {
    session: &'a Session,
    origin: Origin,
    root: &'a Run,
    stop: &'a Stop,
    /// In the order of the calls.
    mocks: Vec<(&'a Run, Object)>,
    calls: Vec<(&'a Run, Object)>,
    decided: BTreeMap<&'static str, BTreeSet<&'a Name>>,
    parked: Vec<&'a Name>,
    has_fallen_back: bool,
    /// What the root itself would run or send.
    outgoing: Object,
}

pub fn record(session: &Session, run: Run, stop: &Stop) -> Result<Recording> {
    let (store, id) = (&session.store, run.run_id.short());
    let origin: Origin = store
        .origin(run.cid)?
        .unwrap_or_else(|| Origin::manual(&session.workspace));
    let obstacle = match run.status() {
        Status::Queued | Status::Running | Status::Cancelled | Status::Interrupted => {
            Some(format!("it is {}", run.status()))
        }
        _ if origin
            .options
            .turn
            .as_ref()
            .is_some_and(|turn| turn.message.is_some()) =>
        {
            Some("it is a turn of `tools talk`".into())
        }
        _ if origin.cleans_up_after.is_some() => Some("it is the finally of another run".into()),
        _ => None,
    };
    if let Some(why) = obstacle {
        return Err(Error::usage(format!("run {id} cannot be replayed: {why}"))
            .hint("`tools history` lists the runs"));
    }
    session.tool(&run.tool_name, WhenBroken::Refuse)?;
    session.sync()?;
    let root = &store.with_children(run)?;
    let (mocks, calls, decided, parked, outgoing) = Default::default();
    let mut recorder = Recorder {
        session,
        origin,
        root,
        stop,
        mocks,
        calls,
        decided,
        parked,
        has_fallen_back: false,
        outgoing,
    };
    recorder.visit(root)?;

    let fixture = Fixture::new((*session.workspace).clone())?;
    if let (_, Some(observed)) = replay(&recorder.text()?, &fixture, stop)? {
        recorder.follow(&observed);
    }
    let text = recorder.text()?;
    Ok(Recording {
        failures: replay(&text, &fixture, stop)?.0,
        text,
    })
}

/// Nothing in a recording is let run, so this has no effect.
fn replay(text: &str, fixture: &Fixture, stop: &Stop) -> Result<(Vec<String>, Option<Observed>)> {
    let reading = read_tests("", text, &Default::default())
        .pop()
        .ok_or_else(Error::own_fault)?;
    let Some(test) = &reading.test else {
        return Ok((
            reading
                .problems
                .into_iter()
                .map(|problem| problem.message)
                .collect(),
            None,
        ));
    };
    let observed = try_out(test, fixture, stop)?;
    let errors = judge::judge(test, &observed)
        .into_iter()
        .filter(|finding| finding.severity == Severity::Error);
    Ok((
        errors.map(|finding| finding.error.message).collect(),
        Some(observed),
    ))
}

impl<'a> Recorder<'a> {
    fn visit(&mut self, run: &'a Run) -> Result<()> {
        let (store, is_root) = (&self.session.store, run.run_id == self.root.run_id);
        self.note_approval(run)?;
        if run.started_at.is_none() {
            return Ok(());
        }
        // An inline step has no definition of its own, and is a command.
        let tool = store.tool(&run.tool_name)?.map(|entry| entry.definition);
        let children = run.children.as_deref().unwrap_or_default();
        let falls_back = children
            .iter()
            .any(|call| call.call == Some(CallKey::Fallback));
        self.has_fallen_back |= falls_back;
        let (mut is_whole, mut call) = (
            false,
            entries(json!({"tool": run.tool_name, "with": run.scope})),
        );
        match tool.as_ref().map(|tool| (tool, &tool.action)) {
            _ if run.status() == Status::Skipped => {
                is_whole = !is_root;
                self.mocks.push((run, entries(json!({"skipped": true}))));
            }
            Some((_, Action::Steps(_))) => {}
            // The test's own journal takes the card.
            Some((_, Action::Query(query)))
                if query.database.is_none() && run.card_id.is_some() => {}
            _ if falls_back => {}
            // The rows that it read are not on record, and by now it has often changed them.
            Some((_, Action::Transform(transform))) if transform.query.is_some() && !is_root => {
                is_whole = true;
                self.mocks.push((run, ending(run)));
            }
            Some((tool, _)) if tool.uses_model() => {
                self.note_conversations(run, tool)?;
                call.extend(
                    observed::prompts(store, run)?
                        .into_iter()
                        .map(|(key, it)| (key.to_string(), it)),
                );
            }
            _ if run.status() == Status::AwaitingApproval => {}
            _ => {
                let own_work =
                    (!is_root && !children.is_empty()).then(|| ("own_work".into(), true.into()));
                self.mocks
                    .push((run, ending(run).into_iter().chain(own_work).collect()));
            }
        }
        self.calls.extend((!is_root).then_some((run, call)));
        children
            .iter()
            .filter(|_| !is_whole)
            .try_for_each(|child| self.visit(child))
    }

    fn note_approval(&mut self, run: &'a Run) -> Result<()> {
        let Some(request) = self.session.store.approvals_of(run.run_id)?.pop() else {
            return Ok(());
        };
        match request.decision.map(|decision| decision.verdict) {
            None => self.parked.push(&run.tool_name),
            Some(ApprovalVerdict::Approved) => {
                _ = self
                    .decided
                    .entry("approve")
                    .or_default()
                    .insert(&run.tool_name)
            }
            Some(_) => {
                _ = self
                    .decided
                    .entry("deny")
                    .or_default()
                    .insert(&run.tool_name)
            }
        }
        Ok(())
    }

    /// A mock for each attempt.
    fn note_conversations(&mut self, run: &'a Run, tool: &Tool) -> Result<()> {
        let stored = self.session.store.messages(run.run_id)?;
        let rows = match &tool.action {
            Action::Transform(action) if action.query.is_some() || action.write_query.is_some() => {
                Some(self.rows_now(run, action)?)
            }
            _ => None,
        };
        for attempt in 1..=run.attempts {
            let own: Vec<&Message> = stored
                .iter()
                .filter(|it| it.attempt == attempt && !it.remembered)
                .map(|it| &it.message)
                .collect();
            let mut replies: Vec<Value> = own
                .iter()
                .filter_map(|message| message.reply())
                .map(reply)
                .collect();
            let has_failed = attempt < run.attempts || run.status().is_failure();
            if has_failed && own.last().is_none_or(|last| last.reply().is_none()) {
                replies.push(json!({"error": run.error().unwrap_or("the service failed")}));
            }
            let rows = rows.as_ref().map(|rows| ("rows".into(), json!(rows)));
            self.mocks.push((
                run,
                rows.into_iter()
                    .chain([("replies".into(), replies.into())])
                    .collect(),
            ));
        }
        Ok(())
    }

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
            premise: None,
            stop: self.stop,
            caller,
        };
        let mut vars = workspace.settings.vars.clone();
        vars.extend(self.origin.options.vars.clone());
        let mut variables = crate::domain::Variables::default().with("vars", &vars);
        run.scope
            .iter()
            .for_each(|(name, value)| variables.set(name, value));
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

    /// Calls that ran side by side take the order that a test gives them, and a mock that it does not reach goes.
    fn follow(&mut self, observed: &Observed) {
        let mut replayed: Vec<_> = observed
            .runs
            .iter()
            .filter(|seen| !seen.is_root)
            .map(Some)
            .collect();
        let mut placed = Vec::new();
        for (run, mut call) in self.calls.drain(..) {
            let is_same = |it: &&Seen| {
                it.callee.name == run.tool_name
                    && it.get(Aspect::With).as_object() == Some(&run.scope)
            };
            let position = replayed
                .iter()
                .position(|seen| seen.as_ref().is_some_and(is_same));
            call.extend(
                position
                    .and_then(|position| replayed[position].take())
                    .map(outgoing)
                    .unwrap_or_default(),
            );
            placed.push((position.unwrap_or(usize::MAX), (run, call)));
        }
        placed.sort_by_key(|(position, _)| *position);
        self.calls.extend(placed.into_iter().map(|(_, call)| call));
        self.outgoing = observed.runs.first().map(outgoing).unwrap_or_default();
        if observed.account.faults.is_empty() {
            let mut indexes = 0..;
            self.mocks.retain(|_| {
                indexes
                    .next()
                    .is_some_and(|index| observed.account.used.contains_key(&index))
            });
        }
    }

    /// Where a tool was called with several inputs, each mock says which it is for.
    fn mocks_by_tool(&self) -> Object {
        let mut by_tool = Object::new();
        for own in self
            .mocks
            .chunk_by(|(one, _), (next, _)| one.tool_name == next.tool_name)
        {
            let has_one_input = own.iter().all(|(run, _)| run.scope == own[0].0.scope);
            let written = |(run, mock): &(&Run, Object)| {
                let with = (!has_one_input).then(|| ("with".into(), json!(run.scope)));
                Value::Object(with.into_iter().chain(mock.clone()).collect())
            };
            let mocks = if let [only] = own {
                written(only)
            } else {
                own.iter().map(written).collect()
            };
            by_tool.insert(own[0].0.tool_name.to_string(), mocks);
        }
        by_tool
    }

    fn text(&mut self) -> Result<String> {
        // In the file's order, since a replay tells of each mock by its index.
        self.mocks.sort_by_key(|(run, _)| &run.tool_name);
        let (root, origin) = (self.root, &self.origin);
        let now = origin.time.now.with_timezone(&origin.time.zone);
        let mut test = entries(json!({
            "tool": root.tool_name,
            "input": root.scope,
            "now": now.to_rfc3339_opts(SecondsFormat::Secs, true),
            "today": Some(origin.time.today).filter(|today| *today != now.date_naive()),
            "timezone": origin.time.zone,
            "vars": origin.options.vars,
            "model": self.has_fallen_back.then_some("none"),
            "approve": self.decided.get("approve"),
            "deny": self.decided.get("deny"),
            "mocks": self.mocks_by_tool(),
        }));
        let is_whole = root.status() == Status::Completed && !root.output_truncated;
        let mut expect = entries(json!({
            "status": root.status(),
            "error": if root.status() == Status::Failed { root.error() } else { None },
            "parked": Some(&self.parked).filter(|parked| !parked.is_empty()),
        }));
        expect.extend(is_whole.then(|| ("output".into(), root.output.clone())));
        expect.extend(
            observed::prompts(&self.session.store, root)?
                .into_iter()
                .map(|(key, it)| (key.to_string(), it)),
        );
        expect.extend(self.outgoing.clone());
        let brief = |(_, call): &(&Run, Object)| {
            if call.len() == 1 {
                call["tool"].clone()
            } else {
                json!(call)
            }
        };
        expect.insert("calls".into(), self.calls.iter().map(brief).collect());
        test.insert("expect".into(), expect.into());
        // A secret may have been declared since, and rows come straight from their database.
        let body = yaml::to_string(&Mask::of(self.session)?.object(&test))?;
        if body.len() > limits::FILE_BYTES - 200 {
            let limit = limits::in_words(limits::FILE_BYTES);
            return Err(Error::usage(format!(
                "its test would be larger than the limit of {limit} for a file"
            ))
            .hint("record a smaller run, or one of its calls"));
        }
        let (id, calls) = (root.run_id.short(), text::count(self.calls.len(), "call"));
        Ok(format!(
            "# Recorded from run {id}, which made {calls}. It holds that run's data, with secrets masked.\n{body}"
        ))
    }
}

/// History has a call's input, but not what its templates made of that. So the replay supplies it.
fn outgoing(seen: &Seen) -> Object {
    let aspects = [Aspect::Command, Aspect::Stdin, Aspect::Request];
    entries(
        aspects
            .iter()
            .map(|aspect| (aspect.to_string(), seen.get(*aspect).clone()))
            .collect::<Object>()
            .into(),
    )
}

/// Without what is null or empty.
fn entries(map: Value) -> Object {
    let Value::Object(mut entries) = map else {
        return Object::new();
    };
    entries.retain(|_, value| !value.is_null() && *value != json!({}));
    entries
}

fn ending(run: &Run) -> Object {
    let mut mock = match run.status() {
        Status::TimedOut => return entries(json!({"timeout": true})),
        Status::Completed => entries(json!({"exit_code": run.exit_code.filter(|code| *code != 0)})),
        _ => entries(json!({"error": run.error(), "exit_code": run.exit_code})),
    };
    mock.extend((!run.output.is_null()).then(|| ("output".into(), run.output.clone())));
    mock
}

fn reply(reply: &Reply) -> Value {
    if reply.finish == Finish::Answered && reply.tool_calls.is_empty() {
        return reply.content.as_str().into();
    }
    let call = |call: &crate::domain::ToolCall| {
        let tool = Name::from_wire(&call.name, [])
            .map_or_else(|| call.name.clone(), |name| name.to_string());
        entries(json!({"tool": tool, "with": call.arguments}))
    };
    let calls: Vec<Object> = reply.tool_calls.iter().map(call).collect();
    Value::Object(entries(json!({
        "text": Some(&reply.content).filter(|text| !text.is_empty()),
        "calls": Some(calls).filter(|calls| !calls.is_empty()),
        "finish": Some(reply.finish).filter(|finish| *finish != Finish::Calls),
    })))
}
