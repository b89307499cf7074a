//! A call that a tool's author wrote.

use serde::{Deserialize, Serialize};

use super::{
    Approval, CommandAction, Expression, Name, NameGlob, Retry, Risk, Span, TemplateValue, words,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(flatten)]
    pub target: StepTarget,
    /// A map of the called tool's parameters.
    pub with: TemplateValue,
    #[serde(rename = "if")]
    pub condition: Option<Expression>,
    /// A template that gives a list. The step runs once for each `item`.
    pub for_each: Option<TemplateValue>,
    /// The ids of the steps that this one waits for. Without this field it waits for the step above.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needs: Option<Vec<String>>,
    /// How many items run at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parallel: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_failure: Option<OnFailure>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum StepTarget {
    Tool {
        tool: Name,
    },
    /// In a tool that was loaded from the graph, a glob remains only if it matches nothing.
    Glob {
        glob: NameGlob,
    },
    Inline(Box<Inline>),
}

/// A command that is written in the step itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Inline {
    #[serde(flatten)]
    pub command: CommandAction,
    pub risk: Risk,
    pub approval: Option<Approval>,
    pub timeout: Option<Span>,
    pub retry: Option<Retry>,
    pub kill_grace: Option<Span>,
}

words! {
    pub enum OnFailure {
        /// Nothing more starts.
        Stop = "stop",
        /// Nothing more starts, and what is running is ended.
        Cancel = "cancel",
        /// What does not wait for the step goes on, and the run fails in the end.
        Continue = "continue",
        /// The run goes on as if the step had succeeded.
        Ignore = "ignore",
    }
}

words! {
    /// The fields that hold steps. Each is also the name under which templates see those steps' outputs.
    pub enum StepList {
        Deps = "deps",
        Preconditions = "preconditions",
        UpToDate = "up_to_date",
        Context = "context",
        Steps = "steps",
        SaveAnswer = "save_answer",
        Finally = "finally",
    }
}

impl Step {
    pub fn callee(&self) -> Option<&Name> {
        if let StepTarget::Tool { tool } = &self.target {
            Some(tool)
        } else {
            None
        }
    }

    pub fn glob(&self) -> Option<&NameGlob> {
        if let StepTarget::Glob { glob } = &self.target {
            Some(glob)
        } else {
            None
        }
    }

    pub fn inline(&self) -> Option<&Inline> {
        if let StepTarget::Inline(inline) = &self.target {
            Some(inline)
        } else {
            None
        }
    }

    /// What people are shown: the step's id, or its tool's name if the id was derived from that.
    pub fn label(&self) -> &str {
        match self.callee() {
            Some(tool) if tool.as_str().replace(['-', '.'], "_") == self.id => tool.as_str(),
            _ => &self.id,
        }
    }
}
