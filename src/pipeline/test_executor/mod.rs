//! The executor of `tools test`. It lets the real executor do only what stays within the scratch state, or what the
//! test names.

mod mock_choice;
mod replies;

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use serde_json::{Value, json};

use self::mock_choice::MockIndex;
use super::cleanup::WorkResult;
use super::executor::{Calls, Executor, Outcome};
use super::frontend::{Answer, Update};
use super::gate::Permit;
use super::modes::{self, Modes, mocked};
use super::task::Halt;
use crate::domain::{
    Action, Name, Object, OutputFormat, QueryAction, RunId, SkipReason, Tool, TransformAction,
    schema,
};
use crate::error::{Code, Error, Result};
use crate::llm::ModelBackend;
use crate::text;
use crate::workspace::test_case::{Aspects, Callee, MockAction, Test, ToolMention};
use crate::yaml::YamlPlace;

/// How much of an input a message quotes.
const INPUT_WIDTH: usize = 300;

pub struct TestExecutor<'a> {
    test: &'a Test,
    mocks: MockIndex<'a>,
    observations: Mutex<TestObservations>,
    /// By tool: the mock that its model answers from just now, and how many replies it has given.
    conversations: Mutex<HashMap<String, (Option<usize>, usize)>>,
    /// The runs that a mock replaces whole, with all that they would call.
    replaced: Mutex<HashSet<RunId>>,
    /// The tool at the root of the tree that is running.
    root: Mutex<Option<Name>>,
}

/// What a test has observed, beyond the record.
#[derive(Default)]
pub struct TestObservations {
    /// These fail the test, whatever the run makes of them.
    pub faults: Vec<TestFault>,
    /// By the index of each mock that was used: the most of its replies that one run took.
    pub used: HashMap<usize, usize>,
    /// The runs that reached a mock, or had their effect.
    pub effects: HashMap<RunId, Aspects>,
    pub asked: Vec<Callee>,
}

/// A mistake in a test, such as a call that has no mock.
pub struct TestFault {
    pub place: YamlPlace,
    pub error: Error,
    /// What to add under `mocks`.
    pub mock: Option<(Name, Value)>,
}

impl<'a> TestExecutor<'a> {
    pub fn new(test: &'a Test) -> Self {
        Self {
            test,
            mocks: MockIndex::new(&test.mocks),
            observations: Mutex::default(),
            conversations: Mutex::default(),
            replaced: Mutex::default(),
            root: Mutex::default(),
        }
    }

    pub fn into_observations(self) -> TestObservations {
        self.observations.into_inner()
    }

    pub(super) fn begin(&self, root: &Tool) {
        *self.root.lock() = Some(root.name.clone());
    }

    pub(super) fn model(&self) -> Option<&dyn ModelBackend> {
        self.test.setup.has_model.then_some(self)
    }

    /// Answers as a person at the terminal would. A call that the test does not decide parks.
    pub(super) fn answer(&self, update: Update) {
        match update {
            Update::Question(question, sender) => {
                if let Some(is_approved) = self.decide(question.tool) {
                    let _ = sender.send(is_approved);
                }
            }
            Update::Questions(questions, sender) => {
                let decided = questions
                    .calls
                    .iter()
                    .map_while(|question| self.decide(question.tool));
                let answer = |is_approved| {
                    if is_approved {
                        Answer::Yes
                    } else {
                        Answer::No { reason: None }
                    }
                };
                let _ = sender.send(decided.map(answer).collect());
            }
            _ => {}
        }
    }

    fn decide(&self, tool: &Name) -> Option<bool> {
        let callee = Callee {
            name: tool.clone(),
            step_of: self.root.lock().clone(),
        };
        let is_in = |list: &[ToolMention]| list.iter().any(|mention| mention.names(&callee));
        let decision = if is_in(&self.test.approve) {
            Some(true)
        } else if is_in(&self.test.deny) {
            Some(false)
        } else {
            None
        };
        self.observations.lock().asked.push(callee);
        decision
    }

    /// Notes a fault, and returns an error that stops the tree: no `retry`, `on_failure` or model can get past a
    /// cancelled call.
    fn fault(&self, place: YamlPlace, error: Error, mock: Option<(Name, Value)>) -> Error {
        let stop = Error::new(Code::Cancelled, error.message.clone());
        self.observations
            .lock()
            .faults
            .push(TestFault { place, error, mock });
        stop
    }

    fn note_effect(&self, permit: &Permit) -> Result<()> {
        // Without its `context` a tool's templates cannot be worked out.
        let is_known =
            permit.tool().context.is_empty() || !self.replaced.lock().contains(&permit.run_id());
        let outgoing = if is_known {
            mocked::outgoing(permit)
        } else {
            Ok(Aspects::new())
        };
        let masked = outgoing
            .iter()
            .flatten()
            .map(|(aspect, value)| (*aspect, permit.mask().value(value.clone())));
        self.observations
            .lock()
            .effects
            .insert(permit.run_id(), masked.collect());
        outgoing?;
        Ok(())
    }

    fn work(
        &self,
        permit: &Permit,
        calls: &mut dyn Calls,
        index: Option<usize>,
    ) -> Result<Outcome, Halt> {
        let tool = permit.tool();
        if tool.uses_model() {
            self.conversations
                .lock()
                .insert(tool.name.to_string(), (index, 0));
        }
        if let Some(index) = index {
            let mock = &self.test.mocks[index];
            self.observations.lock().used.entry(index).or_default();
            if let Some(error) = mocked::misfit(permit, &mock.act) {
                let error = error.within(format!("the mock of {}", mock.tool.name));
                return Err(self.fault(mock.tool.place.clone(), error, None).into());
            }
            self.note_effect(permit)?;
            if !matches!(mock.act, MockAction::Converse { rows: None, .. }) {
                return Ok(mocked::play(permit, &mock.act)?);
            }
        }
        if reaches_outside(tool) {
            let callee = mock_choice::callee(permit);
            if needs_mock(tool) || !self.test.run.iter().any(|mention| mention.names(&callee)) {
                return Err(self.unmocked(permit, &callee).into());
            }
            self.note_effect(permit)?;
        }
        modes::work(permit, calls)
    }

    /// The fault for a call that has no mock, with a mock to add.
    fn unmocked(&self, permit: &Permit, callee: &Callee) -> Error {
        let tool = permit.tool();
        let mut mock = Object::new();
        let input = permit.mask().object(permit.input());
        let has_others = self.test.mocks.iter().any(|mock| mock.tool.names(callee));
        if has_others {
            mock.insert("with".into(), input.clone().into());
        }
        match &tool.action {
            Action::Transform(_) => mock.extend([
                ("rows".into(), json!([{}])),
                ("replies".into(), json!(["…"])),
            ]),
            Action::Command(command) if command.output == OutputFormat::Text => {
                mock.insert("output".into(), json!(""));
            }
            _ => {
                let example = tool
                    .output_schema
                    .as_ref()
                    .map_or(json!({}), schema::example);
                mock.insert("output".into(), example);
            }
        }

        let brief = text::shorten(&json!(input).to_string(), INPUT_WIDTH);
        let with = if input.is_empty() {
            String::new()
        } else {
            format!(" with {brief}")
        };
        let lack = if has_others {
            "none of its mocks is for that"
        } else {
            "it has no mock"
        };
        let error = Error::failed(format!("{} was called{with}, and {lack}", tool.name));
        let or_run = if needs_mock(tool) {
            String::new()
        } else {
            format!(", or let it run with `run: [{}]`", tool.name)
        };
        let error = error.hint(format!("add this under `mocks`{or_run}"));
        self.fault(
            YamlPlace::default().key("mocks").at_key(),
            error,
            Some((tool.name.clone(), mock.into())),
        )
    }
}

/// Whether `run` cannot let this tool run for real. A test has no terminal, and its `approve` is no person's.
fn needs_mock(tool: &Tool) -> bool {
    tool.is_interactive() || tool.writes_definitions()
}

/// Whether the tool's own work has an effect outside the test. Steps and agents only call, a model is always mocked,
/// and the journal is the test's own.
fn reaches_outside(tool: &Tool) -> bool {
    match &tool.action {
        Action::Command(_) | Action::Http(_) | Action::Mcp(_) => true,
        Action::Query(QueryAction { database, .. })
        | Action::Transform(TransformAction { database, .. }) => database.is_some(),
        Action::Ops(_) => tool.writes_definitions(),
        Action::Steps(_) | Action::Agent(_) => false,
    }
}

impl Executor for TestExecutor<'_> {
    fn execute(&self, permit: &mut Permit, calls: &mut dyn Calls) -> Result<Outcome, Halt> {
        if self.test.stops_at_gate() {
            self.replaced.lock().insert(permit.run_id());
            return Ok(Outcome::Skipped(
                SkipReason::Other,
                "the test stops at the gate".into(),
            ));
        }
        let callee = mock_choice::callee(permit);
        let input = permit.mask().object(permit.input());
        let index = self
            .mocks
            .choose(&callee, &input, &self.observations.lock().used);
        let is_whole = index
            .map(|index| &self.test.mocks[index])
            .is_some_and(|mock| {
                !(permit.is_root()
                    || mock.is_own_work
                    || matches!(
                        mock.act,
                        MockAction::Converse { .. } | MockAction::Respond { .. }
                    ))
            });
        if is_whole {
            self.replaced.lock().insert(permit.run_id());
            return self.work(permit, calls, index);
        }
        modes::around(permit, calls, |permit, calls| {
            self.work(permit, calls, index)
        })
    }

    fn clean_up(
        &self,
        permit: &Permit,
        work: &WorkResult,
        calls: &mut dyn Calls,
    ) -> Result<(), Halt> {
        Modes.clean_up(permit, work, calls)
    }
}
