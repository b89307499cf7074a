//! A step whose `tool` is a glob stands for one step for each tool that it matches.

use std::collections::{HashMap, HashSet};

use super::{Action, Name, NameGlob, Step, StepList, StepTarget, Tool};
use crate::error::Result;

type Matcher<'a> = &'a dyn Fn(&NameGlob) -> Result<Vec<Name>>;

impl Tool {
    /// Replaces each step whose `tool` is a glob with a step for each match. A glob that matches nothing stays as it
    /// is.
    pub fn expand_step_globs(&mut self, matches: Matcher) -> Result<()> {
        if self.flow.globs.is_empty() {
            return Ok(());
        }
        expand(StepList::Deps, &mut self.flow.deps, matches)?;
        expand(StepList::Finally, &mut self.flow.finally, matches)?;
        if let Action::Steps(action) = &mut self.action {
            expand(StepList::Steps, &mut action.steps, matches)?;
        }
        Ok(())
    }
}

/// Each match is a copy of the step. So they follow one another, unless they are `deps` or the step has `needs`.
/// Whatever waited for the step waits for them all.
fn expand(list: StepList, steps: &mut Vec<Step>, matches: Matcher) -> Result<()> {
    let mut taken: HashSet<String> = steps.iter().map(|step| step.id.clone()).collect();
    let mut groups: HashMap<String, Vec<String>> = HashMap::new();
    // The id of the step above, if its copies run side by side. The next step must then wait for them all.
    let mut side_by_side_above: Option<String> = None;
    for step in std::mem::take(steps) {
        let first = steps.len();
        let names = match step.glob() {
            Some(glob) => matches(glob)?,
            None => Vec::new(),
        };
        if names.is_empty() {
            steps.push(step.clone());
        }
        for tool in names {
            let mut id = tool.as_str().replace(['-', '.'], "_");
            while !taken.insert(id.clone()) {
                id.push('_');
            }
            groups.entry(step.id.clone()).or_default().push(id.clone());
            steps.push(Step {
                id,
                target: StepTarget::Tool { tool },
                ..step.clone()
            });
        }
        if let Some(above) = side_by_side_above.take() {
            steps[first].needs.get_or_insert(vec![above]);
        }
        if list != StepList::Deps && step.needs.is_some() && groups.contains_key(&step.id) {
            side_by_side_above = Some(step.id);
        }
    }
    for needs in steps.iter_mut().filter_map(|step| step.needs.as_mut()) {
        for id in std::mem::take(needs) {
            needs.extend(groups.get(&id).cloned().unwrap_or(vec![id]));
        }
    }
    Ok(())
}
