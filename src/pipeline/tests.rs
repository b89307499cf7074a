//! The driver with a stand-in for the executors.

use std::sync::Barrier;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::cleanup::Ended;
use super::executor::{Calls, Executor, Outcome};
use super::frontend::Frontend;
use super::gate::Permit;
use super::record::Ownership;
use super::request::{Origin, Request};
use super::task::Call;
use super::{resume, start};
use crate::domain::{Name, Object, Status};
use crate::error::Result;
use crate::stop::Stop;
use crate::workspace::{Session, Workspace};

const TOOLS: &str = "
{name: all, steps: [left, first, right, second]}
---
{name: left, command: [unused]}
---
{name: right, command: [unused]}
---
{name: first, approval: confirm, command: [unused]}
---
{name: second, approval: confirm, command: [unused]}
";

/// Starts all of a tool's callees at once. `left` and `right` can end only if they run side by side.
struct Fan {
    meeting: Barrier,
    executed: Mutex<Vec<String>>,
}

impl Executor for Fan {
    fn execute(&self, permit: &mut Permit, calls: &mut dyn Calls) -> Result<Outcome> {
        let (name, callees) = (permit.tool().name.to_string(), permit.tool().callees());
        if callees.is_empty() {
            if ["left", "right"].contains(&name.as_str()) {
                self.meeting.wait();
            }
            self.executed.lock().push(name.clone());
            return Ok(Outcome::Output(name.to_uppercase().into()));
        }
        for tool in callees {
            calls.start(Call::written(tool.to_string(), tool.clone(), Object::new()))?;
        }
        let (mut outputs, mut is_parked) = (Object::new(), false);
        while let Some((key, returned)) = calls.wait()? {
            is_parked |= returned.is_parked();
            outputs.insert(key, returned.output.into_value()?);
        }
        Ok(if is_parked {
            Outcome::Parked
        } else {
            Outcome::Output(Value::Object(outputs))
        })
    }

    fn clean_up(&self, _: &Permit, _: &Ended, _: &mut dyn Calls) -> Result<bool> {
        unreachable!("no tool here has a finally")
    }
}

#[test]
fn siblings_finish_before_their_tree_parks_and_each_approval_names_its_call() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("tools.d")).unwrap();
    std::fs::write(folder.path().join("tools.d/all.yaml"), TOOLS).unwrap();
    std::fs::write(folder.path().join("tools.yaml"), "timezone: UTC").unwrap();
    let mut workspace = Workspace::load(folder.path().to_owned(), &Default::default()).unwrap();
    workspace.state_dir = folder.path().join("state");
    let (session, stop) = (&Session::open(workspace).unwrap(), &Stop::default());
    let fan = &Fan {
        meeting: Barrier::new(2),
        executed: Mutex::default(),
    };

    let request = Request::new(
        Name::parse("all").unwrap(),
        Object::new(),
        Origin::manual(&session.workspace),
    );
    let ownership = Ownership::Attended(session.store.keeper().unwrap());
    let root = start::prepare(session, request)
        .unwrap()
        .run_with(fan, ownership, stop, Frontend::UNATTENDED)
        .unwrap();
    assert_eq!(
        (root.status, fan.executed.lock().len()),
        (Status::AwaitingApproval, 2)
    );

    let approve =
        |run| resume::approve_with(fan, session, run, "test", stop, Some(Frontend::UNATTENDED));
    assert!(approve(&root).unwrap_err().message.contains("2 calls"));
    let waiting = session.store.waiting_calls().unwrap();
    let call = |name: &str| {
        &waiting
            .iter()
            .find(|it| it.call.tool_name.as_str() == name)
            .unwrap()
            .call
    };
    assert_eq!(
        approve(call("second")).unwrap().status,
        Status::AwaitingApproval
    );
    assert_eq!(
        session
            .store
            .approvals_of(call("first").run_id)
            .unwrap()
            .len(),
        1
    );
    let output = approve(call("first")).unwrap().output;
    assert_eq!(
        output,
        json!({"left": "LEFT", "right": "RIGHT", "first": "FIRST", "second": "SECOND"})
    );
    assert_eq!(fan.executed.lock()[2..], ["second", "first"]);
}
