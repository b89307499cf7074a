//! The ids of a list's steps and what each waits for, which are needed before any of their templates is read.

use std::collections::{HashMap, HashSet};

use super::field::{Field, check_identifier};
use crate::domain::{StepGraph, StepList, suggest};
use crate::error::Error;
use crate::limits;
use crate::yaml::Node;

/// How much of an inline step's command makes its id.
const WORDS_IN_ID: usize = 2;

pub struct WrittenStepOrder {
    pub ids: Vec<String>,
    pub graph: StepGraph,
}

pub fn read(list: StepList, steps: &[Field]) -> WrittenStepOrder {
    let mut ids = Vec::new();
    let mut indexes = HashMap::new();
    let written: HashSet<String> = steps
        .iter()
        .filter_map(|step| Some(normalized(step.node.get("id")?.text()?)))
        .collect();
    for step in steps {
        let mut id = id_of(step);
        if !step.has("id") && !id.is_empty() {
            let numbered = (2..).map(|number| format!("{id}_{number}"));
            let is_free = |id: &String| !indexes.contains_key(id) && !written.contains(id);
            id = std::iter::once(id.clone())
                .chain(numbered)
                .find(is_free)
                .unwrap_or(id.clone());
        }
        if indexes.insert(id.clone(), ids.len()).is_some() && !id.is_empty() {
            let error = Error::broken(format!("two steps have the id `{id}`"));
            step.get("id")
                .as_ref()
                .unwrap_or(step)
                .fail(error.hint("give each step its own `id`"));
        }
        ids.push(id);
    }

    let index_of = |need: &Field| {
        need.parse(|id| {
            let hint = || suggest::did_you_mean(id, ids.iter().map(String::as_str));
            let unknown = || {
                Error::broken(format!("there is no step `{id}` in this list")).maybe_hint(hint())
            };
            indexes.get(&normalized(id)).copied().ok_or_else(unknown)
        })
    };
    let needs_of = |step: &Field| step.has("needs").then(|| step.list_of("needs", index_of));
    let needs: Vec<Option<Vec<usize>>> = steps.iter().map(needs_of).collect();
    if steps.len() > limits::GRAPH_STEPS
        && (list == StepList::Deps || needs.iter().any(Option::is_some))
    {
        let error = Error::broken(format!(
            "more steps than the limit of {} can run side by side",
            limits::GRAPH_STEPS
        ));
        steps[limits::GRAPH_STEPS].fail(error.hint("use `for_each` with `parallel`"));
        return WrittenStepOrder {
            ids,
            graph: StepGraph::new(StepList::Steps, vec![None; steps.len()]),
        };
    }
    let order = WrittenStepOrder {
        ids,
        graph: StepGraph::new(list, needs),
    };
    order.check_cycle(steps);
    order
}

pub fn is_inline(step: &Field) -> bool {
    step.has("script") || step.has("command")
}

/// `steps.my-id` would be a subtraction, so templates always use the underscore spelling.
pub fn normalized(id: &str) -> String {
    id.replace(['-', '.', ':'], "_")
}

/// A step's id: the one that it declares, else its tool's name, else the start of its command. Unlike a number, that
/// stays the same when steps are added above it.
pub fn id_of(step: &Field) -> String {
    if let Some(written) = step.get("id") {
        let id = normalized(&written.text().unwrap_or_default());
        written.report(check_identifier(&id));
        return id;
    }
    let text = match step
        .node
        .get("script")
        .or(step.node.get("command"))
        .or(step.node.get("tool"))
        .unwrap_or(step.node)
    {
        Node::List(items) => items
            .iter()
            .filter_map(Node::text)
            .collect::<Vec<_>>()
            .join(" "),
        other => other.text().unwrap_or_default().to_owned(),
    };
    if !is_inline(step) {
        return normalized(&text);
    }
    let line = text
        .lines()
        .find(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    let words: Vec<&str> = line
        .unwrap_or_default()
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| word.starts_with(char::is_alphabetic) && word.len() <= 20)
        .take(WORDS_IN_ID)
        .collect();
    if words.is_empty() {
        return "step".into();
    }
    words.join("_").to_lowercase()
}

impl WrittenStepOrder {
    fn check_cycle(&self, steps: &[Field]) {
        let Some(cycle) = self.graph.cycle() else {
            return;
        };
        let names: Vec<&str> = cycle
            .iter()
            .chain(cycle.first())
            .map(|step| self.ids[*step].as_str())
            .collect();
        let hint = match cycle.iter().find(|step| !steps[**step].has("needs")) {
            Some(step) => format!(
                "`{}` has no `needs`, so it follows the step above: give it `needs: []` to start at once",
                self.ids[*step]
            ),
            None => "remove one of these from `needs`".into(),
        };
        let error = Error::broken(format!(
            "the steps wait for each other in a cycle: {}",
            names.join(" -> ")
        ))
        .hint(hint);
        if let Some(needs) = cycle.iter().find_map(|step| steps[*step].get("needs")) {
            needs.fail(error);
        }
    }
}
