//! What a test's runs did, read from its scratch state before that is deleted.

use serde_json::{Value, json};

use super::start::TestRoot;
use crate::domain::{Ending, Message, Name, Object, Run, State, Status};
use crate::error::{Error, Result};
use crate::journal::{Journal, ListRange};
use crate::mask::Mask;
use crate::pipeline::TestObservations;
use crate::store::Store;
use crate::workspace::Session;
use crate::workspace::test_case::{Aspect, Aspects, Callee, Test};
use crate::{limits, text};

pub struct TestOutcome {
    /// Each root, followed by its calls in their order.
    pub runs: Vec<ObservedRun>,
    pub executor: TestObservations,
    /// The journal's notes, oldest first. They are read only if the test expects some.
    pub notes: Value,
    /// The content of each file that the test names, or null where there is no such file.
    pub files: Object,
}

pub struct ObservedRun {
    pub callee: Callee,
    pub aspects: Aspects,
    pub hint: Option<String>,
    pub is_root: bool,
    /// The gate let the run through.
    pub has_started: bool,
    /// The run reached a mock, or had its real effect.
    pub has_effect: bool,
    pub awaits_decision: bool,
}

impl TestOutcome {
    pub fn gather(
        test: &Test,
        session: &Session,
        roots: Vec<TestRoot>,
        executor: TestObservations,
    ) -> Result<Self> {
        let mut runs = Vec::new();
        for root in roots {
            match root {
                TestRoot::Ran(root) => {
                    let mut root = session.store.with_children(*root)?;
                    if test.stops_at_gate()
                        && root.started_at.is_some()
                        && let State::Ended { ending, .. } = &mut root.state
                    {
                        *ending = Ending::Completed;
                    }
                    for run in root.tree() {
                        runs.push(ObservedRun::of(session, &root, run, &executor)?);
                    }
                }
                TestRoot::Refused {
                    tool,
                    trigger,
                    input,
                    error,
                } => {
                    runs.push(ObservedRun::refused(tool, trigger, input, error));
                }
            }
        }

        let mut notes = Vec::new();
        if test.expect.notes.is_some() {
            notes = Journal::of(&session.workspace)?.notes(&ListRange::default(), None)?;
            notes.reverse();
        }
        Ok(Self {
            runs,
            executor,
            notes: json!(notes),
            files: expected_files(test, session)?,
        })
    }
}

fn expected_files(test: &Test, session: &Session) -> Result<Object> {
    let mask = Mask::of(session)?;
    let mut files = Object::new();
    for name in test.expect.files.keys() {
        let path = session.workspace.path(name);
        let mut content = Value::Null;
        if path.exists() {
            let text =
                text::read(&path, limits::VALUE_BYTES).unwrap_or_else(|error| format!("({error})"));
            content = mask.text(&text).into();
        }
        files.insert(name.clone(), content);
    }
    Ok(files)
}

impl ObservedRun {
    fn of(session: &Session, root: &Run, run: &Run, executor: &TestObservations) -> Result<Self> {
        let store = &session.store;
        let mut callee = Callee {
            name: run.tool_name.clone(),
            step_of: None,
        };
        if run.parent_run_id == Some(root.run_id) && store.tool(&run.tool_name)?.is_none() {
            callee.step_of = Some(root.tool_name.clone());
        }
        let card = match &run.card_id {
            Some(id) => session.journal()?.card_content(id)?,
            None => None,
        };

        let mut aspects = Aspects::from([
            (Aspect::Trigger, json!(run.trigger_label())),
            (Aspect::With, json!(run.scope)),
            (Aspect::Status, json!(run.status())),
            (Aspect::Error, json!(run.error())),
            (Aspect::ExitCode, json!(run.exit_code)),
            (Aspect::Attempts, json!(run.attempts)),
            (Aspect::Output, run.output.clone()),
            (Aspect::Card, json!(card)),
        ]);
        aspects.extend(prompts(store, run)?);
        let effects = executor.effects.get(&run.run_id);
        if let Some(effects) = effects {
            aspects.extend(effects.clone());
        }

        let last_approval = store.approvals_of(run.run_id)?.pop();
        Ok(Self {
            callee,
            aspects,
            hint: run.hint.clone(),
            is_root: run.run_id == root.run_id,
            has_started: run.started_at.is_some(),
            has_effect: effects.is_some(),
            awaits_decision: last_approval.is_some_and(|approval| approval.decision.is_none()),
        })
    }

    /// A root whose input was refused has no record, and counts as failed.
    fn refused(tool: Name, trigger: Option<Name>, input: Object, error: Error) -> Self {
        Self {
            callee: Callee {
                name: tool,
                step_of: None,
            },
            aspects: Aspects::from([
                (Aspect::Trigger, json!(trigger)),
                (Aspect::With, input.into()),
                (Aspect::Status, json!(Status::Failed)),
                (Aspect::Error, error.message.into()),
            ]),
            hint: error.hint,
            is_root: true,
            has_started: false,
            has_effect: false,
            awaits_decision: false,
        }
    }

    pub fn get(&self, aspect: Aspect) -> &Value {
        self.aspects.get(&aspect).unwrap_or(&Value::Null)
    }

    pub fn is_parked(&self) -> bool {
        *self.get(Aspect::Status) == json!(Status::AwaitingApproval)
    }
}

/// The prompts with which the run's last attempt opened its conversation.
pub fn prompts(store: &Store, run: &Run) -> Result<Aspects> {
    let mut prompts = Aspects::new();
    for stored in store.messages(run.run_id)? {
        if stored.attempt != run.attempts || stored.remembered {
            continue;
        }
        let (aspect, content) = match stored.message {
            Message::System { content } => (Aspect::SystemPrompt, content),
            Message::User { content } => (Aspect::Prompt, content),
            Message::Assistant(_) | Message::Tool(_) => break,
        };
        prompts.entry(aspect).or_insert(content.into());
    }
    Ok(prompts)
}
