//! A tool or a trigger, for the code that treats both alike.

use super::{Name, Tool, Trigger, words};

words! {
    pub enum Kind {
        Tool = "tool",
        Trigger = "trigger",
    }
}

words! {
    /// What a sync did to a definition.
    pub enum SyncChange {
        Added = "added",
        Changed = "changed",
        Removed = "removed",
    }
}

impl Kind {
    pub fn folder(self) -> &'static str {
        match self {
            Self::Tool => "tools.d",
            Self::Trigger => "triggers.d",
        }
    }
}

/// What one document in `tools.d/` or `triggers.d/` defines.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Definition {
    Tool(Box<Tool>),
    Trigger(Box<Trigger>),
}

impl Definition {
    pub fn name(&self) -> &Name {
        match self {
            Self::Tool(tool) => &tool.name,
            Self::Trigger(trigger) => &trigger.name,
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Tool(_) => Kind::Tool,
            Self::Trigger(_) => Kind::Trigger,
        }
    }

    pub fn description(&self) -> &str {
        match self {
            Self::Tool(tool) => &tool.description,
            Self::Trigger(trigger) => trigger.description.as_deref().unwrap_or_default(),
        }
    }

    pub fn as_tool(&self) -> Option<&Tool> {
        match self {
            Self::Tool(tool) => Some(tool),
            Self::Trigger(_) => None,
        }
    }
}
