//! `mode: steps`, and the `context` of any tool.

mod course;
mod outputs;

use serde_json::Value;

use crate::domain::{Object, Step, StepsAction, Variables};
use crate::error::{Error, Result};
use crate::pipeline::executor::{Calls, Outcome};
use crate::pipeline::gate::Permit;
use crate::pipeline::task::{Call, Handed};
use course::{Course, Courses, Placed};
use outputs::{Outputs, Reads};

const LIST: &str = "steps";

/// What a step gave, and what history shows in its place if that was cut.
type Gave = (Handed, Value);

/// One list of steps, run in order. Each sees the outputs before it under the list's name.
struct Walk<'a> {
    list: &'a str,
    variables: &'a Variables,
    /// What is read once the list is done.
    wanted: Reads,
    /// Whether the last step's output is needed as it gave it.
    keeps_last: bool,
    outputs: Outputs,
    last: Option<Gave>,
}

pub fn execute(permit: &Permit, action: &StepsAction, calls: &mut dyn Calls) -> Result<Outcome> {
    let reads = Reads::of_value(LIST, action.result.as_ref());
    let mut walk = Walk::new(LIST, permit.variables(), &reads, action.result.is_none());
    if !walk.run(permit, &action.steps, calls)? {
        return Ok(Outcome::Parked);
    }
    let Some(result) = &action.result else {
        return walk
            .last
            .map_or(Ok(Outcome::Output(Value::Null)), |(output, shown)| pass_on(permit, output, shown));
    };
    let evaluate = || result.evaluate(&walk.outputs.shown(LIST, &reads, permit.variables()));
    walk.outputs.using(&reads, evaluate).map(Outcome::Output).map_err(|error| error.within("result"))
}

/// `None` when a step has parked.
pub fn run_for_outputs(
    permit: &Permit,
    list: &str,
    steps: &[Step],
    variables: &Variables,
    calls: &mut dyn Calls,
) -> Result<Option<Outputs>> {
    let mut walk = Walk::new(list, variables, &Reads::all(), false);
    Ok(walk.run(permit, steps, calls)?.then_some(walk.outputs))
}

/// Makes a call's output the run's own. Where it was cut, `shown` stands for it.
pub fn pass_on(permit: &Permit, output: Handed, shown: Value) -> Result<Outcome> {
    let is_cut = matches!(output, Handed::Cut(_));
    permit.amend(|run| run.output_truncated = is_cut);
    if is_cut { Ok(shown) } else { output.into_value() }.map(Outcome::Output)
}

impl<'a> Walk<'a> {
    fn new(list: &'a str, variables: &'a Variables, reads: &Reads, keeps_last: bool) -> Self {
        let mut wanted = Reads::default();
        wanted.extend(reads);
        Self { list, variables, wanted, keeps_last, outputs: Outputs::default(), last: None }
    }

    /// False when a step has parked.
    fn run(&mut self, permit: &Permit, steps: &[Step], calls: &mut dyn Calls) -> Result<bool> {
        course::check_positions(self.list, steps, calls)?;
        let placed: Vec<Placed> = steps.iter().map(|step| Placed::new(self.list, step)).collect();
        placed.iter().for_each(|step| self.wanted.extend(&step.reads()));
        let mut courses: Courses = permit.record().bookmark(self.list)?.unwrap_or_default();
        let mut is_done = true;
        for (index, placed) in placed.iter().enumerate() {
            let (id, within) =
                (&placed.step.id, |error: Error| error.within(format!("step {}", placed.step.id)));
            let variables = self.outputs.shown(self.list, &placed.reads(), self.variables);
            let settle = || placed.settle(&self.outputs, &variables, calls).map_err(within);
            let mut course = courses.remove(id).map_or_else(settle, Ok)?;
            // Only a step with an `if` and no items can fail to run.
            let may_be_last =
                steps[index + 1..].iter().all(|it| it.condition.is_some() && it.for_each.is_none());
            let is_last_kept = self.keeps_last && may_be_last;
            is_done = self.run_step(placed, &mut course, is_last_kept, &variables, calls)?;
            courses.insert(id.clone(), course);
            if !is_done {
                break;
            }
        }
        permit.record().set_bookmark(self.list, &courses);
        Ok(is_done)
    }

    fn run_step(
        &mut self,
        placed: &Placed,
        course: &mut Course,
        is_last_kept: bool,
        variables: &Variables,
        calls: &mut dyn Calls,
    ) -> Result<bool> {
        let (id, is_read) = (&placed.step.id, self.wanted.includes(&placed.step.id));
        let gave = match course {
            Course::PassedOver => {
                self.outputs.insert(id, Ok(Value::Null));
                return Ok(true);
            }
            Course::Once => {
                let Some(gave) = self.call(placed, None, variables, calls)? else { return Ok(false) };
                gave
            }
            Course::Each(items) => {
                let mut list = Handed::Whole(Value::Array(Vec::new()));
                for item in items {
                    let Some((output, _)) = self.call(placed, Some(item), variables, calls)? else {
                        return Ok(false);
                    };
                    item.1 = Value::Null;
                    if is_read || is_last_kept {
                        list = self.append(list, output);
                    }
                }
                (list, "[… the items' outputs are too large to show together …]".into())
            }
        };
        self.last = (is_read && is_last_kept).then(|| gave.clone());
        if !is_read {
            self.last = Some(gave).filter(|_| is_last_kept);
        } else if placed.step.for_each.is_some() {
            self.outputs.insert(id, gave.0.into_value());
        } else {
            let output = gave.0.into_value().and_then(|value| self.outputs.make_room(&value).map(|()| value));
            self.outputs.insert(id, output.map(without_last_newline));
        }
        Ok(true)
    }

    /// `None` when it has parked.
    fn call(
        &self,
        placed: &Placed,
        item: Option<&(usize, Value)>,
        variables: &Variables,
        calls: &mut dyn Calls,
    ) -> Result<Option<Gave>> {
        let key = placed.key(item.map(|(index, _)| *index));
        let call = match calls.earlier(&key).is_some_and(|call| call.has_begun) {
            true => Call::written(key, placed.step.tool.clone(), Object::new()),
            false => placed
                .call(item, &self.outputs, variables)
                .map_err(|error| error.within(format!("step {}", placed.step.id)))?,
        };
        let child = calls.call(call)?;
        if child.is_parked() {
            return Ok(None);
        }
        child.check_success()?;
        Ok(Some((child.output, child.run.output)))
    }

    fn append(&mut self, list: Handed, output: Handed) -> Handed {
        match (list, output) {
            (Handed::Whole(Value::Array(mut items)), Handed::Whole(value)) => {
                match self.outputs.make_room(&value) {
                    Ok(()) => {
                        items.push(without_last_newline(value));
                        Handed::Whole(items.into())
                    }
                    Err(why) => Handed::Cut(why),
                }
            }
            (Handed::Whole(_), unusable) | (unusable, _) => unusable,
        }
    }
}

/// As `$(…)` does, though only one.
fn without_last_newline(mut value: Value) -> Value {
    if let Value::String(text) = &mut value
        && text.ends_with('\n')
    {
        text.pop();
    }
    value
}
