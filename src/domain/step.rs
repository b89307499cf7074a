//! A call that a tool's author wrote, and the order among a list of them.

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
    pub target: Target,
    /// A map of the called tool's parameters.
    pub with: TemplateValue,
    #[serde(rename = "if")]
    pub condition: Option<Expression>,
    /// Gives a list; the step runs once for each `item`.
    pub for_each: Option<TemplateValue>,
    /// The ids that it waits for. Without this it waits for the step above.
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
pub enum Target {
    Tool {
        tool: Name,
    },
    /// As the graph gives a tool, this is left only where it matches nothing.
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
        /// As if it had succeeded.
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
        if let Target::Tool { tool } = &self.target {
            Some(tool)
        } else {
            None
        }
    }

    pub fn glob(&self) -> Option<&NameGlob> {
        if let Target::Glob { glob } = &self.target {
            Some(glob)
        } else {
            None
        }
    }

    pub fn inline(&self) -> Option<&Inline> {
        if let Target::Inline(inline) = &self.target {
            Some(inline)
        } else {
            None
        }
    }

    /// For people: its id, or its tool's name where the id is only that.
    pub fn label(&self) -> &str {
        self.callee()
            .map(Name::as_str)
            .filter(|tool| tool.replace(['-', '.'], "_") == self.id)
            .unwrap_or(&self.id)
    }
}

/// Which steps of a list wait for which, by their indexes.
pub struct StepGraph {
    /// Directly.
    pub needs: Vec<Vec<usize>>,
    /// Also through others. Absent for a plain chain, which may be too long for such a table.
    waits: Option<Vec<Vec<bool>>>,
}

impl StepGraph {
    pub fn of(list: StepList, steps: &[Step]) -> Self {
        let index_of = |id: &String| steps.iter().position(|step| step.id == *id);
        let written = steps
            .iter()
            .map(|step| Some(step.needs.as_ref()?.iter().filter_map(index_of).collect()));
        Self::new(list, written.collect())
    }

    /// A step with no `needs` follows the one above, except among `deps`.
    pub fn new(list: StepList, written: Vec<Option<Vec<usize>>>) -> Self {
        let is_chain = list != StepList::Deps && written.iter().all(Option::is_none);
        let above = |index: usize| {
            index
                .checked_sub(1)
                .filter(|_| list != StepList::Deps)
                .into_iter()
                .collect()
        };
        let needs: Vec<Vec<usize>> = written
            .into_iter()
            .enumerate()
            .map(|(index, needs)| needs.unwrap_or_else(|| above(index)))
            .collect();
        let reached_from = |direct: &Vec<usize>| {
            let (mut reached, mut waiting) = (vec![false; needs.len()], direct.clone());
            while let Some(next) = waiting.pop() {
                if !std::mem::replace(&mut reached[next], true) {
                    waiting.extend(&needs[next]);
                }
            }
            reached
        };
        Self {
            waits: (!is_chain).then(|| needs.iter().map(reached_from).collect()),
            needs,
        }
    }

    /// Each step waits for all those above it, and for no other.
    pub fn is_chain(&self) -> bool {
        self.waits.is_none()
    }

    pub fn waits_for(&self, step: usize, other: usize) -> bool {
        self.waits
            .as_ref()
            .map_or(other < step, |waits| waits[step][other])
    }

    /// Whether the two can run at the same time.
    pub fn are_peers(&self, step: usize, other: usize) -> bool {
        other != step && !self.waits_for(step, other) && !self.waits_for(other, step)
    }

    pub fn has_peer(&self, step: usize) -> bool {
        self.waits.is_some() && (0..self.needs.len()).any(|other| self.are_peers(step, other))
    }

    /// Steps that wait for each other in a circle, each for the next, if there are any.
    pub fn cycle(&self) -> Option<Vec<usize>> {
        let mut path = vec![(0..self.needs.len()).find(|step| self.waits_for(*step, *step))?];
        loop {
            let last = path[path.len() - 1];
            let next = *self.needs[last]
                .iter()
                .find(|next| self.waits_for(**next, last))?;
            match path.iter().position(|step| *step == next) {
                Some(start) => return Some(path.split_off(start)),
                None => path.push(next),
            }
        }
    }

    /// For each step, the length of the longest chain that it waits for.
    pub fn stages(&self) -> Vec<usize> {
        let count = self.needs.len();
        let mut order: Vec<usize> = (0..count).collect();
        if let Some(waits) = &self.waits {
            order.sort_by_cached_key(|step| waits[*step].iter().filter(|waits| **waits).count());
        }
        let mut stages = vec![0; count];
        for step in order {
            stages[step] = self.needs[step]
                .iter()
                .map(|need| stages[*need] + 1)
                .max()
                .unwrap_or(0);
        }
        stages
    }
}
