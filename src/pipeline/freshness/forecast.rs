//! Which tools of a tree would be skipped, and why the others would not, for `--dry-run`. It runs nothing, and leaves the
//! fingerprints as they are.

use std::collections::HashMap;

use serde::Serialize;

use super::comparison::{Comparison, FreshnessVerdict};
use super::key_inputs::KeyInputs;
use super::{FORCED, can_be_up_to_date};
use crate::domain::{
    Name, Object, Step, StepList, Tool, TrustLevel, Variables, digest, input, words,
};
use crate::error::Result;
use crate::events::glob::Glob;
use crate::mask::Mask;
use crate::pipeline::artifacts::Artifacts;
use crate::pipeline::render::variables_for;
use crate::pipeline::request::Origin;
use crate::pipeline::task::{ChosenBy, fill_scope};
use crate::stop::Stop;
use crate::store::Store;
use crate::workspace::{Catalog, Workspace};

words! {
    pub enum PredictedAction {
        Run = "run",
        Skip = "skip",
        /// Only a run can tell.
        Unknown = "unknown",
    }
}

#[derive(Serialize)]
pub struct Forecast {
    tool_name: Name,
    #[serde(skip_serializing_if = "Object::is_empty")]
    scope: Object,
    would: PredictedAction,
    reason: String,
}

/// The digest of the artifacts that a call would pass on, or else the tool that must run before that is known.
type PredictedDigest = Result<Option<String>, Name>;

pub struct Forecaster<'a> {
    workspace: &'a Workspace,
    origin: &'a Origin,
    catalog: &'a Catalog,
    store: &'a Store,
    mask: &'a Mask,
    forecasts: Vec<Forecast>,
    /// The calls that were visited already, by tool and input.
    seen: HashMap<String, PredictedDigest>,
    /// The `generates` of the tools that may run before the next.
    remade: Vec<(Name, Glob)>,
}

/// A call, with what it inherits.
struct Visit<'a> {
    tool: &'a Tool,
    input: Object,
    variables: Variables,
    scope: Object,
    is_sandboxed: bool,
}

/// The artifacts that some calls would pass on.
#[derive(Default)]
struct ExpectedArtifacts {
    made: Artifacts,
    /// A tool that must run before all of the artifacts are known.
    awaited: Option<Name>,
}

impl<'a> Forecaster<'a> {
    pub fn new(
        workspace: &'a Workspace,
        origin: &'a Origin,
        catalog: &'a Catalog,
        store: &'a Store,
        mask: &'a Mask,
    ) -> Self {
        Self {
            workspace,
            origin,
            catalog,
            store,
            mask,
            forecasts: Vec::new(),
            seen: HashMap::new(),
            remade: Vec::new(),
        }
    }

    /// The forecast for each tool, after those of its `deps`. There are none if no tool in reach can be up to date.
    pub fn forecasts(mut self, input: &Object) -> Vec<Forecast> {
        if self.catalog.tools().any(can_be_up_to_date) {
            let _ = self.visit(&self.catalog.root, input.clone(), None);
        }
        self.forecasts
    }

    fn visit(&mut self, tool: &Tool, input: Object, caller: Option<&Visit>) -> PredictedDigest {
        let is_sandboxed = tool.trust_level == TrustLevel::Sandboxed
            || caller.is_some_and(|caller| caller.is_sandboxed);
        let call = digest::of_dependency(&tool.name, &input, is_sandboxed.then_some(""));
        if let Some(predicted) = self.seen.get(&call) {
            return predicted.clone();
        }
        let mut scope = input.clone();
        scope.retain(|name, _| {
            tool.scope_keys.contains(name)
                || caller.is_some_and(|caller| caller.scope.contains_key(name))
        });
        let visit = Visit {
            tool,
            variables: variables_for(self.workspace, self.origin, tool, &input, is_sandboxed),
            input,
            scope,
            is_sandboxed,
        };
        let predicted = self.look_ahead(&visit);
        self.seen.insert(call, predicted.clone());
        predicted
    }

    fn look_ahead(&mut self, visit: &Visit) -> PredictedDigest {
        let tool = visit.tool;
        let mut calls = ExpectedArtifacts::default();
        self.visit_steps(visit, &[StepList::Deps, StepList::Context], &mut calls);
        let (would, reason, made) = match self.judge(visit, &calls) {
            Ok(judgement) => judgement,
            Err(error) => (PredictedAction::Unknown, error.message, None),
        };
        self.note(&tool.name, &visit.input, would, &reason);
        if would == PredictedAction::Skip {
            return Ok(made);
        }
        self.visit_steps(visit, &[StepList::Steps], &mut calls);
        match calls.awaited {
            _ if can_be_up_to_date(tool) => Err(tool.name.clone()),
            Some(awaited) => Err(awaited),
            None => Ok(calls.made.digest()),
        }
    }

    /// What the tool would do and why, and the digest of its artifacts if it would be skipped.
    fn judge(
        &mut self,
        visit: &Visit,
        calls: &ExpectedArtifacts,
    ) -> Result<(PredictedAction, String, Option<String>)> {
        let tool = visit.tool;
        let unknown = |what: &str| {
            Ok((
                PredictedAction::Unknown,
                format!("it depends on {what}"),
                None,
            ))
        };
        if let Some(condition) = &tool.skip_if {
            match condition.is_true(&visit.variables) {
                Ok(true) => {
                    return Ok((PredictedAction::Skip, "its `skip_if` is true".into(), None));
                }
                Ok(false) => {}
                Err(_) => return unknown("its `skip_if`"),
            }
        }

        let objection = self.origin.options.force.then(|| FORCED.to_owned());
        if !tool.flow.has_files() {
            return match objection {
                Some(why) => Ok((PredictedAction::Run, why, None)),
                None if tool.flow.up_to_date.is_empty() => {
                    Ok((PredictedAction::Run, "it has no `sources`".into(), None))
                }
                None => unknown("its `up_to_date` tests"),
            };
        }

        // Some of the calls' artifacts without the rest would look like a change.
        let nothing = Artifacts::default();
        let inputs = KeyInputs {
            workspace: self.workspace,
            origin: self.origin,
            catalog: self.catalog,
            tool,
            input: &visit.input,
            variables: &visit.variables,
            context: &Object::new(),
            made: if calls.awaited.is_some() {
                &nothing
            } else {
                &calls.made
            },
            is_sandboxed: visit.is_sandboxed,
        };
        let stop = Stop::default();
        let mut comparison = match Comparison::new(&inputs, self.store, self.mask, &stop) {
            Err(_) if !tool.context.is_empty() => return unknown("its `context`"),
            comparison => comparison?,
        };
        if calls.awaited.is_some() || !tool.context.is_empty() {
            comparison.assume_the_rest();
        }

        let mut awaited = calls.awaited.as_ref();
        let verdict = comparison.verdict(objection, &mut |files, _, _| {
            let remaker = self.remade.iter().find(|(_, generates)| {
                files
                    .source_files
                    .iter()
                    .any(|file| generates.matches(&file.path))
            });
            awaited = awaited.or(remaker.map(|(name, _)| name));
            Ok(())
        })?;
        let judgement = match (verdict, awaited) {
            (FreshnessVerdict::Stale(why), _) => Ok((PredictedAction::Run, why, None)),
            (_, Some(name)) => unknown(&format!("what {name} makes")),
            _ if !tool.context.is_empty() => unknown("its `context`"),
            _ if !tool.flow.up_to_date.is_empty() => unknown("its `up_to_date` tests"),
            (FreshnessVerdict::Fresh(success), None) => {
                let made = success.made.clone();
                return Ok((PredictedAction::Skip, "it is up to date".into(), Some(made)));
            }
        };
        let generates = comparison.own.tool_globs.output_glob(self.workspace)?;
        self.remade.push((tool.name.clone(), generates));
        judgement
    }

    fn visit_steps(&mut self, caller: &Visit, lists: &[StepList], calls: &mut ExpectedArtifacts) {
        let catalog = self.catalog;
        let wanted = caller
            .tool
            .step_lists()
            .into_iter()
            .filter(|(list, _)| lists.contains(list));
        for step in wanted.flat_map(|(_, steps)| steps) {
            let Some(tool) = step.callee().and_then(|name| catalog.get(name)) else {
                continue;
            };
            let Ok(inputs) = self.inputs_for(caller, step, tool) else {
                let reason = "it depends on the results of earlier steps";
                self.note(&tool.name, &Object::new(), PredictedAction::Unknown, reason);
                if catalog
                    .reachable_from(tool)
                    .into_values()
                    .any(can_be_up_to_date)
                {
                    calls.awaited = Some(tool.name.clone());
                }
                continue;
            };
            for input in inputs {
                match self.visit(tool, input, Some(caller)) {
                    Ok(made) => calls.made.add_digest(&tool.name, made),
                    Err(awaited) => calls.awaited = Some(awaited),
                }
            }
        }
    }

    /// The input of each call that the step would make. It fails where a template needs what only a run gives.
    fn inputs_for(&self, caller: &Visit, step: &Step, tool: &Tool) -> Result<Vec<Object>> {
        let mut calls = vec![caller.variables.clone()];
        if let Some(items) = &step.for_each {
            let items = items.evaluate(&calls[0])?;
            let items = items.as_array().into_iter().flatten();
            calls = items
                .map(|item| caller.variables.with("item", item))
                .collect();
        }
        let mut inputs = Vec::new();
        for variables in calls {
            if let Some(condition) = &step.condition
                && !condition.is_true(&variables)?
            {
                continue;
            }
            let mut arguments = step.with.evaluate_object(&variables)?;
            input::convert_typed(tool, &mut arguments);
            fill_scope(tool, &caller.scope, ChosenBy::Definition, &mut arguments);
            inputs.push(input::resolve(tool, arguments, self.origin.time.today)?);
        }
        Ok(inputs)
    }

    fn note(&mut self, tool: &Name, input: &Object, would: PredictedAction, reason: &str) {
        self.forecasts.push(Forecast {
            tool_name: tool.clone(),
            scope: self.mask.object(input),
            would,
            reason: self.mask.text(reason),
        });
    }
}
