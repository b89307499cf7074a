//! A document of `tests.d/`: what to start, what stands in for the world, and what must come of it.

mod moment;
pub mod pattern;

use std::collections::BTreeMap;

pub use moment::TestTime;
use serde_json::Value;

use crate::clock::Zone;
use crate::domain::{EnvEntries, Finish, Name, Object, Span, words};
use crate::yaml::YamlPlace;

pub const FOLDER: &str = "tests.d";

#[derive(Debug)]
pub struct Test {
    pub start: TestStart,
    pub setup: TestSetup,
    /// The mocks, in the file's order.
    pub mocks: Vec<Mock>,
    /// The tools that may have their effects.
    pub run: Vec<ToolMention>,
    pub approve: Vec<ToolMention>,
    pub deny: Vec<ToolMention>,
    pub timeout: Span,
    pub expect: Expectations,
}

#[derive(Debug)]
pub enum TestStart {
    Tool {
        tool: Name,
        input: Object,
    },
    /// The schedules that are due at the test's time, or only that of `trigger`.
    Slot {
        trigger: Option<Name>,
    },
    /// An event. One without a name is sent to the trigger's webhook.
    Event {
        name: Option<String>,
        trigger: Option<Name>,
        payload: Object,
        headers: Object,
    },
}

/// The clock, the settings and the data that a test sets up for its runs.
#[derive(Debug)]
pub struct TestSetup {
    pub now: Option<TestTime>,
    /// The date that runs take for today, where that is not the day of `now`, as in a backfill.
    pub today: Option<chrono::NaiveDate>,
    pub timezone: Option<Zone>,
    pub vars: Object,
    pub env: EnvEntries,
    /// The content of each file, by its path. A test with files runs in a scratch folder.
    pub files: Option<BTreeMap<String, String>>,
    pub notes: Vec<TestNote>,
    pub sql: Option<String>,
    pub has_model: bool,
}

#[derive(Debug)]
pub struct TestNote {
    pub id: Option<String>,
    /// A day, or a word such as `yesterday`.
    pub date: Option<String>,
    pub content: String,
    pub is_voice: bool,
    pub tags: Vec<String>,
    pub metadata: Object,
}

/// A tool or an inline step, as a test names it.
#[derive(Debug, Clone)]
pub struct ToolMention {
    pub name: Name,
    pub place: YamlPlace,
}

/// The names by which a test can refer to a call.
#[derive(Debug, Clone)]
pub struct Callee {
    pub name: Name,
    /// The tool under test, if this is an inline step of it. Then its id alone names it too.
    pub step_of: Option<Name>,
}

#[derive(Debug)]
pub struct Mock {
    pub tool: ToolMention,
    pub with: Object,
    /// The mock replaces only the tool's own work: its `deps`, `context`, checks and `finally` still run.
    pub is_own_work: bool,
    pub act: MockAction,
}

#[derive(Debug)]
pub enum MockAction {
    /// The call ends at once. `output` has the value as YAML typed it, and the text as it was spelt.
    End {
        output: Option<(Value, Option<String>)>,
        error: Option<String>,
        exit_code: Option<i32>,
    },
    TimeOut,
    Skip,
    /// A server's answer, for the tool's own `result` to work on.
    Respond {
        status: u16,
        headers: Object,
        body: Value,
    },
    /// A model's replies. `rows` stand for a transform's database.
    Converse {
        replies: Vec<MockReply>,
        rows: Option<Vec<Object>>,
    },
}

#[derive(Debug)]
pub struct MockReply {
    pub text: String,
    /// Each tool as the model would write it, with its arguments.
    pub calls: Vec<(String, Value)>,
    pub finish: Option<Finish>,
    /// An error with which the service fails instead of replying.
    pub error: Option<String>,
}

words! {
    /// What a test can expect of one run.
    pub enum Aspect {
        Trigger = "trigger",
        With = "with",
        Status = "status",
        Error = "error",
        ExitCode = "exit_code",
        Attempts = "attempts",
        Output = "output",
        Card = "card",
        Command = "command",
        Stdin = "stdin",
        Request = "request",
        SystemPrompt = "system_prompt",
        Prompt = "prompt",
    }
}

pub type Aspects = BTreeMap<Aspect, Value>;

#[derive(Debug)]
pub struct ExpectedCall {
    pub tool: ToolMention,
    pub aspects: Aspects,
}

#[derive(Debug, Default)]
pub struct Expectations {
    /// What is expected of the tool under test.
    pub own: Aspects,
    /// What is expected of the runs that triggers start.
    pub runs: Vec<ExpectedCall>,
    pub calls: Option<Vec<ExpectedCall>>,
    pub called: Vec<ExpectedCall>,
    pub never: Vec<ExpectedCall>,
    pub parked: Option<Vec<ExpectedCall>>,
    pub notes: Option<Value>,
    /// The expected content of each file, by its path. Null is a file that must not be there.
    pub files: Object,
}

impl ToolMention {
    pub fn names(&self, callee: &Callee) -> bool {
        self.name == callee.name
            || callee
                .step_of
                .as_ref()
                .is_some_and(|tool| tool.below(self.name.as_str()) == callee.name)
    }
}

impl Test {
    /// The tool or trigger that the test names.
    pub fn subject(&self) -> Option<&Name> {
        match &self.start {
            TestStart::Tool { tool, .. } => Some(tool),
            TestStart::Slot { trigger } | TestStart::Event { trigger, .. } => trigger.as_ref(),
        }
    }

    pub fn is_of_triggers(&self) -> bool {
        !matches!(self.start, TestStart::Tool { .. })
    }

    /// Whether the test asks only which tools the triggers start, so that those tools need do no work.
    pub fn stops_at_gate(&self) -> bool {
        let Expectations {
            calls,
            called,
            never,
            parked,
            notes,
            files,
            runs,
            ..
        } = &self.expect;
        let is_of_work =
            |aspect: &Aspect| !matches!(aspect, Aspect::Trigger | Aspect::With | Aspect::Status);
        self.is_of_triggers()
            && (self.mocks.is_empty() && self.run.is_empty())
            && (calls.is_none() && called.is_empty() && never.is_empty() && parked.is_none())
            && (notes.is_none() && files.is_empty())
            && !runs.iter().any(|run| run.aspects.keys().any(is_of_work))
    }
}
