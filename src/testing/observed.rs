//! What came of a test, read from its scratch state before that goes.

use serde_json::{Value, json};

use super::start::Root;
use crate::domain::{Ending, Message, Name, Object, Run, State, Status};
use crate::error::Result;
use crate::journal::{Journal, ListRange};
use crate::mask::Mask;
use crate::pipeline::TestObservations;
use crate::store::Store;
use crate::workspace::Session;
use crate::workspace::test_case::{Aspect, Aspects, Callee, Test};
use crate::{limits, text};

pub struct Observed {
    /// Each root, and then its calls in their order.
    pub runs: Vec<Seen>,
    pub account: TestObservations,
    /// Oldest first. Read only for a test that asks, as are the files.
    pub notes: Value,
    pub files: Object,
    /// The names by which a mock could have been meant.
    pub tools: Vec<Name>,
}

pub struct Seen {
    pub callee: Callee,
    pub aspects: Aspects,
    pub hint: Option<String>,
    pub is_root: bool,
    /// It got through the gate.
    pub has_started: bool,
    /// It reached a mock, or had its effect.
    pub has_effect: bool,
    pub awaits_decision: bool,
}

impl Observed {
    pub fn gather(
        test: &Test,
        session: &Session,
        roots: Vec<Root>,
        account: TestObservations,
    ) -> Result<Self> {
        let mut runs = Vec::new();
        for root in roots {
            match root {
                Root::Ran(root) => {
                    let mut root = session.store.with_children(*root)?;
                    if test.stops_at_gate()
                        && root.started_at.is_some()
                        && let State::Ended { ending, .. } = &mut root.state
                    {
                        *ending = Ending::Completed;
                    }
                    for run in root.tree() {
                        runs.push(Seen::of(session, &root, run, &account)?);
                    }
                }
                Root::Refused {
                    tool,
                    trigger,
                    input,
                    error,
                } => runs.push(Seen {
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
                }),
            }
        }
        let mut notes = match test.expect.notes {
            Some(_) => Journal::of(&session.workspace)?.notes(&ListRange::default(), None)?,
            None => Vec::new(),
        };
        notes.reverse();
        let mask = Mask::of(session)?;
        let read = |name: &String| {
            let path = session.workspace.path(name);
            let content = || {
                text::read(&path, limits::VALUE_BYTES).unwrap_or_else(|error| format!("({error})"))
            };
            (
                name.clone(),
                path.exists().then(|| mask.text(&content())).into(),
            )
        };
        let files = test.expect.files.keys().map(read).collect();
        let tools = runs.iter().map(|seen| seen.callee.name.clone()).collect();
        Ok(Self {
            runs,
            account,
            notes: json!(notes),
            files,
            tools,
        })
    }
}

impl Seen {
    fn of(session: &Session, root: &Run, run: &Run, account: &TestObservations) -> Result<Self> {
        let store = &session.store;
        let is_own_step =
            run.parent_run_id == Some(root.run_id) && store.tool(&run.tool_name)?.is_none();
        let card = run
            .card_id
            .as_ref()
            .map(|id| session.journal()?.card_content(id))
            .transpose()?
            .flatten();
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
        aspects.extend(
            account
                .effects
                .get(&run.run_id)
                .cloned()
                .unwrap_or_default(),
        );
        Ok(Self {
            callee: Callee {
                name: run.tool_name.clone(),
                step_of: is_own_step.then(|| root.tool_name.clone()),
            },
            aspects,
            hint: run.hint.clone(),
            is_root: run.run_id == root.run_id,
            has_started: run.started_at.is_some(),
            has_effect: account.effects.contains_key(&run.run_id),
            awaits_decision: store
                .approvals_of(run.run_id)?
                .pop()
                .is_some_and(|it| it.decision.is_none()),
        })
    }

    pub fn get(&self, aspect: Aspect) -> &Value {
        self.aspects.get(&aspect).unwrap_or(&Value::Null)
    }
}

/// How the run's last attempt opened its conversation.
pub fn prompts(store: &Store, run: &Run) -> Result<Aspects> {
    let mut prompts = Aspects::new();
    for stored in store
        .messages(run.run_id)?
        .into_iter()
        .filter(|it| it.attempt == run.attempts && !it.remembered)
    {
        match stored.message {
            Message::System { content } => {
                _ = prompts
                    .entry(Aspect::SystemPrompt)
                    .or_insert(content.into())
            }
            Message::User { content } => {
                _ = prompts.entry(Aspect::Prompt).or_insert(content.into())
            }
            Message::Assistant(_) | Message::Tool(_) => break,
        }
    }
    Ok(prompts)
}
