//! Tests the driver with a fake executor.

use std::sync::Barrier;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::cleanup::WorkResult;
use super::decide::{self, DecisionParams};
use super::executor::{Calls, Executor, Outcome};
use super::frontend::Frontend;
use super::gate::Permit;
use super::record::Ownership;
use super::request::{Origin, Request};
use super::retry::retry_request;
use super::start;
use super::task::{Call, Halt};
use crate::domain::{CallKey, Name, Object, Run, SkipReason, Status, StepList};
use crate::error::{Error, Result};
use crate::stop::Stop;
use crate::workspace::Session;
use crate::workspace::tests::scratch_session;

/// Starts all of a tool's steps at once. What any other tool does depends on its name, and `left` and `right` can end
/// only if they run side by side.
struct Fake {
    meeting: Barrier,
    log: Mutex<Vec<String>>,
}

impl Executor for Fake {
    fn execute(&self, permit: &mut Permit, calls: &mut dyn Calls) -> Result<Outcome, Halt> {
        let name = permit.tool().name.to_string();
        match name.as_str() {
            "skips" => return Ok(Outcome::Skipped(SkipReason::Condition, "no need".into())),
            "unready" => return Err(Error::failed("not ready").into()),
            _ => permit.begin_work()?,
        }
        let callees = permit.tool().callees();
        if !callees.is_empty() {
            return call_all(callees, calls);
        }
        if name == "left" || name == "right" {
            self.meeting.wait();
        }
        let is_first_time = !self.log.lock().contains(&name);
        self.log.lock().push(name.clone());
        match name.as_str() {
            "flaky" if is_first_time => Err(Error::failed("not yet").into()),
            "panics" => panic!("on purpose"),
            _ => Ok(Outcome::Output(name.to_uppercase().into())),
        }
    }

    fn clean_up(&self, _: &Permit, work: &WorkResult, _: &mut dyn Calls) -> Result<(), Halt> {
        self.log.lock().push(format!("finally {}", work.status));
        Ok(())
    }
}

fn call_all(tools: Vec<&Name>, calls: &mut dyn Calls) -> Result<Outcome, Halt> {
    for tool in tools {
        let key = CallKey::step(StepList::Steps, tool.as_str(), None);
        calls.start(Call::written(key, tool.clone(), Object::new()))?;
    }
    let mut ended = Vec::new();
    while let Some((_, returned)) = calls.wait()? {
        ended.push(returned);
    }
    let mut outputs = Object::new();
    for returned in ended {
        returned.check_success()?;
        outputs.insert(
            returned.run.tool_name.to_string(),
            returned.output.into_value()?,
        );
    }
    Ok(Outcome::Output(Value::Object(outputs)))
}

impl Fake {
    fn new() -> Self {
        Self {
            meeting: Barrier::new(2),
            log: Mutex::default(),
        }
    }

    fn run(&self, session: &Session, tool: &str) -> Run {
        let origin = Origin::manual(&session.workspace);
        let tool = Name::parse(tool).unwrap();
        self.start(session, Request::new(tool, Object::new(), origin))
    }

    fn start(&self, session: &Session, request: Request) -> Run {
        let ownership = Ownership::Attended(session.store.keeper().unwrap());
        let prepared = start::prepare(session, request).unwrap();
        let run = prepared.run_with(self, ownership, &Stop::default(), Frontend::UNATTENDED);
        run.unwrap()
    }

    fn approve(&self, session: &Session, run: &Run) -> Result<Run> {
        let frontend = Some(Frontend::UNATTENDED);
        decide::approve_with(
            self,
            session,
            run,
            DecisionParams::default(),
            &Stop::default(),
            frontend,
        )
    }

    fn log(&self) -> Vec<String> {
        self.log.lock().clone()
    }
}

/// One line for each tool. Those without `steps` are commands.
fn tools(lines: &[&str]) -> (tempfile::TempDir, Session) {
    let mut text = String::new();
    for line in lines {
        let action = if line.contains("steps") {
            ""
        } else {
            ", command: [unused]"
        };
        text += &format!("---\n{{name: {line}{action}}}\n");
    }
    scratch_session(&text)
}

fn waiting(session: &Session, tool: &str) -> Run {
    let mut calls = session.store.waiting_calls().unwrap().into_iter();
    calls
        .find(|parked| parked.call.tool_name.as_str() == tool)
        .unwrap()
        .call
}

#[test]
fn siblings_finish_before_their_tree_parks_and_each_approval_names_its_call() {
    let (_folder, session) = &tools(&[
        "all, steps: [left, first, right, second]",
        "left",
        "right",
        "first, approval: confirm",
        "second, approval: confirm",
    ]);
    let fake = Fake::new();
    let root = fake.run(session, "all");
    assert_eq!(root.status(), Status::AwaitingApproval);
    assert_eq!(fake.log().len(), 2);

    assert!(
        fake.approve(session, &root)
            .unwrap_err()
            .message
            .contains("2 calls")
    );
    let parked = fake.approve(session, &waiting(session, "second")).unwrap();
    assert_eq!(parked.status(), Status::AwaitingApproval);
    let first = waiting(session, "first");
    assert_eq!(session.store.approvals_of(first.run_id).unwrap().len(), 1);
    assert_eq!(
        fake.approve(session, &first).unwrap().output,
        json!({"left": "LEFT", "right": "RIGHT", "first": "FIRST", "second": "SECOND"})
    );
    assert_eq!(fake.log()[2..], ["second", "first"]);
}

#[test]
fn finally_follows_exactly_the_work_that_began() {
    for (tool, status, log) in [
        (
            "works",
            Status::Completed,
            &["works", "finally completed"][..],
        ),
        ("flaky", Status::Failed, &["flaky", "finally failed"]),
        ("skips", Status::Skipped, &[]),
        ("unready", Status::Failed, &[]),
    ] {
        let (_folder, session) = &tools(&[&format!("{tool}, finally: [{{script: unused}}]")]);
        let fake = Fake::new();
        assert_eq!(fake.run(session, tool).status(), status);
        assert_eq!(fake.log(), log);
        assert!(session.store.owed_cleanups().unwrap().is_empty());
    }
}

#[test]
fn a_panic_ends_its_run_and_leaves_the_finally_owed_and_the_lock_free() {
    let (_folder, session) = &tools(&["panics, lock: db, finally: [{script: unused}]"]);
    assert_eq!(Fake::new().run(session, "panics").status(), Status::Failed);
    assert_eq!(session.store.owed_cleanups().unwrap().len(), 1);
    assert!(session.store.holders_of("db").unwrap().is_empty());
}

#[test]
fn a_retry_keeps_what_succeeded_at_any_depth_and_needs_no_earlier_tree() {
    let (_folder, session) = &tools(&[
        "outer, approval: confirm, steps: [inner]",
        "inner, steps: [paid, flaky]",
        "paid",
        "flaky",
    ]);
    let fake = Fake::new();
    let failed = fake.approve(session, &fake.run(session, "outer")).unwrap();
    assert_eq!(failed.status(), Status::Failed);
    let parked = fake.start(session, retry_request(session, &failed).unwrap());
    session.store.prune(&[failed.run_id]).unwrap();

    let root = fake.approve(session, &parked).unwrap();
    assert_eq!(
        root.output,
        json!({"inner": {"paid": "PAID", "flaky": "FLAKY"}})
    );
    assert_eq!(fake.log()[2..], ["flaky"]);
    let tree = session.store.with_children(root).unwrap();
    let calls = tree
        .tree()
        .into_iter()
        .map(|run| (run.tool_name.as_str(), run.kept));
    assert_eq!(
        Vec::from_iter(calls),
        [
            ("outer", false),
            ("inner", false),
            ("paid", true),
            ("flaky", false)
        ]
    );
}

#[test]
fn a_call_behind_a_parked_holder_parks_too_and_goes_on_after_it() {
    let (_folder, session) = &tools(&[
        "all, steps: [holder, waiter]",
        "holder, lock: db, steps: [asks]",
        "asks, approval: confirm",
        "waiter, lock: db",
    ]);
    let fake = Fake::new();
    let mut origin = Origin::manual(&session.workspace);
    origin.options.jobs = Some(1);
    let root = fake.start(
        session,
        Request::new(Name::parse("all").unwrap(), Object::new(), origin),
    );
    assert_eq!(root.status(), Status::AwaitingApproval);
    assert_eq!(
        fake.approve(session, &root).unwrap().status(),
        Status::Completed
    );
    assert_eq!(fake.log(), ["asks", "waiter"]);
}
