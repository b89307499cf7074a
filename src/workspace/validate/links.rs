//! Checks what definitions say about each other: names, arguments, cycles and approvals.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::{
    Approval, Definition, Kind, Name, NameGlob, Problem, Settings, Severity, Step, Tool, Trigger,
    input, suggest, takes_other_parameters,
};
use crate::error::Error;
use crate::llm;
use crate::workspace::catalog::{cycle_error, internal_error, unmatched_error};
use crate::workspace::read::{DefinitionReading, Reference, ReferenceRole};
use crate::yaml::YamlPlace;

/// Looking for a near name compares it with every other, so only the first few get a suggestion.
const MOST_SUGGESTIONS: usize = 50;

struct LinkChecker<'a> {
    tools: BTreeMap<&'a Name, &'a DefinitionReading>,
    settings: &'a Settings,
    problems: Vec<Problem>,
}

pub fn check(readings: &[&DefinitionReading], settings: &Settings) -> Vec<Problem> {
    let tools = readings
        .iter()
        .filter(|reading| reading.kind == Kind::Tool)
        .filter_map(|reading| Some((reading.name.as_ref()?, *reading)))
        .collect();
    let mut checker = LinkChecker {
        tools,
        settings,
        problems: Vec::new(),
    };
    for reading in readings {
        for reference in &reading.notes.references {
            checker.check_reference(reading, reference);
        }
        checker.check_globs(reading);
        checker.check_server(reading);
        checker.check_model(reading);
        if let Some(Definition::Trigger(trigger)) = &reading.definition {
            checker.check_unattended(reading, trigger);
        }
    }
    checker.check_cycles();
    checker.problems
}

impl<'a> LinkChecker<'a> {
    fn add(
        &mut self,
        reading: &DefinitionReading,
        place: &YamlPlace,
        severity: Severity,
        error: Error,
    ) {
        self.problems
            .extend(reading.problem(place, severity, error));
    }

    fn tool(&self, name: &Name) -> Option<&'a Tool> {
        self.tools.get(name)?.definition.as_ref()?.as_tool()
    }

    fn full_name_hint(&self, alias: &Name) -> Option<String> {
        let owner = self.tools.keys().find(|name| {
            self.tool(name)
                .is_some_and(|tool| tool.aliases.contains(alias))
        });
        owner.map(|owner| format!("it is an alias: use the name {owner} here"))
    }

    fn is_inline_step(&self, name: &Name) -> bool {
        let parent = name
            .namespace()
            .and_then(|parent| self.tool(&Name::parse(parent).ok()?));
        parent.is_some_and(|parent| {
            parent.written_steps().any(|step| {
                step.inline()
                    .is_some_and(|inline| parent.inline_tool(&step.id, inline).name == *name)
            })
        })
    }

    fn check_reference(&mut self, reading: &DefinitionReading, reference: &Reference) {
        let name = &reference.tool;
        let approves_step =
            || matches!(reference.role, ReferenceRole::Approval) && self.is_inline_step(name);
        if self.tools.contains_key(name) || approves_step() {
            self.check_call(reading, reference);
            return;
        }
        if reading.notes.context.tools.may_be_unlisted(name) {
            return;
        }

        let mut hint = None;
        if self.problems.len() < MOST_SUGGESTIONS {
            let known = self.tools.keys().map(|name| name.as_str());
            hint = self
                .full_name_hint(name)
                .or_else(|| suggest::did_you_mean(name.as_str(), known));
        }
        let hint = hint
            .unwrap_or_else(|| format!("define it in tools.d/{name}.yaml, or remove this mention"));
        let error = Error::broken(format!("there is no tool named {name}"));
        self.add(reading, &reference.place, Severity::Error, error.hint(hint));
    }

    /// Checks that a call may start its tool, and passes the parameters that the tool takes and requires.
    fn check_call(&mut self, reading: &DefinitionReading, reference: &Reference) {
        let name = &reference.tool;
        let (
            Some(callee),
            ReferenceRole::Call { passes, at } | ReferenceRole::Fixed { passes, at },
        ) = (self.tool(name), &reference.role)
        else {
            return;
        };
        if callee.internal && reading.kind == Kind::Trigger {
            self.add(
                reading,
                &reference.place,
                Severity::Error,
                internal_error(name),
            );
        }
        let parameters = callee.parameters();
        let is_known = |key: &&String| {
            takes_other_parameters(callee.input_schema.as_ref())
                || parameters.iter().any(|parameter| parameter.name == **key)
        };
        for key in passes.iter().filter(|key| !is_known(key)) {
            self.add(
                reading,
                &at.key(key).at_key(),
                Severity::Error,
                input::unknown_parameter(callee, &parameters, key).within(name),
            );
        }
        let (Some(caller), ReferenceRole::Call { .. }) = (&reading.definition, &reference.role)
        else {
            return;
        };
        for parameter in parameters
            .iter()
            .filter(|parameter| parameter.required && !passes.contains(&parameter.name))
        {
            let severity = match caller {
                Definition::Tool(tool) if tool.scope_keys.contains(&parameter.name) => continue,
                // The parameter is passed on only when this tool is itself given it as a scope key.
                Definition::Tool(tool)
                    if tool
                        .parameters()
                        .iter()
                        .any(|own| own.name == parameter.name) =>
                {
                    Severity::Warning
                }
                Definition::Trigger(trigger)
                    if parameter.is_scope_key && trigger.is_for_events() =>
                {
                    continue;
                }
                _ => Severity::Error,
            };
            let error = Error::broken(format!(
                "{name} requires `{}`, which this call does not give",
                parameter.name
            ));
            let hint = format!(
                "add `{}: …` under `{}`",
                parameter.name,
                at.field().unwrap_or_default()
            );
            self.add(reading, &reference.place, severity, error.hint(hint));
        }
    }

    fn matches(&self, reading: &DefinitionReading, glob: &NameGlob) -> Vec<&'a Name> {
        let others = self
            .tools
            .keys()
            .copied()
            .filter(|name| Some(*name) != reading.name.as_ref());
        let is_public = |name: &Name| self.tool(name).is_none_or(|tool| !tool.internal);
        others
            .filter(|name| glob.matches(name) && is_public(name))
            .collect()
    }

    fn check_globs(&mut self, reading: &DefinitionReading) {
        for (glob, place) in &reading.notes.globs {
            let may_match_task = reading.notes.context.tools.unlisted_for(glob).is_some();
            if self.matches(reading, glob).is_empty() && !may_match_task {
                // An agent can do without a tool, and a workflow cannot.
                let severity = match place.field() {
                    Some("can_call") => Severity::Warning,
                    _ => Severity::Error,
                };
                self.add(reading, place, severity, unmatched_error(glob));
            }
        }
    }

    /// The tools that a definition names or matches, each with where it does so.
    fn mentions(
        &self,
        reading: &'a DefinitionReading,
    ) -> std::vec::IntoIter<(&'a Name, &'a YamlPlace)> {
        let mut mentions: Vec<_> = reading
            .notes
            .references
            .iter()
            .map(|reference| (&reference.tool, &reference.place))
            .collect();
        for (glob, place) in &reading.notes.globs {
            mentions.extend(
                self.matches(reading, glob)
                    .into_iter()
                    .map(|name| (name, place)),
            );
        }
        mentions.into_iter()
    }

    fn check_server(&mut self, reading: &DefinitionReading) {
        let servers = &self.settings.mcp_servers;
        if let Some((name, place)) = &reading.notes.server
            && !servers.contains_key(name)
        {
            let hint = suggest::did_you_mean(name, servers.keys().map(String::as_str));
            let hint = hint.unwrap_or_else(|| "add it under `mcp_servers` in tools.yaml".into());
            self.add(
                reading,
                place,
                Severity::Error,
                Error::broken(format!("there is no MCP server named {name}")).hint(hint),
            );
        }
    }

    /// Warns of a model that cannot be resolved, but only once the user has chosen one: shared tools are checked
    /// against everyone's own settings.
    fn check_model(&mut self, reading: &DefinitionReading) {
        if let Some((name, place)) = &reading.notes.model
            && llm::choose(self.settings, None).is_ok()
            && let Err(error) = llm::resolve(self.settings, name)
        {
            self.add(reading, place, Severity::Warning, error);
        }
    }

    /// Warns when a trigger is sure to reach a call that cannot go ahead with nobody there.
    fn check_unattended(&mut self, reading: &DefinitionReading, trigger: &Trigger) {
        if trigger.is_check_in() || !trigger.enabled {
            return;
        }
        let mut waiting = vec![&trigger.invokes];
        let mut seen = BTreeSet::new();
        while let Some(name) = waiting.pop() {
            let Some(tool) = self.tool(name) else {
                continue;
            };
            if !seen.insert(name) {
                continue;
            }
            let certain: Vec<&Step> = tool
                .written_steps()
                .filter(|step| step.condition.is_none() && step.for_each.is_none())
                .collect();
            waiting.extend(certain.iter().filter_map(|step| step.callee()));
            self.check_unattended_call(reading, trigger, tool);
            for step in certain {
                if let Some(inline) = step.inline() {
                    self.check_unattended_call(
                        reading,
                        trigger,
                        &tool.inline_tool(&step.id, inline),
                    );
                }
            }
        }
    }

    fn check_unattended_call(
        &mut self,
        reading: &DefinitionReading,
        trigger: &Trigger,
        tool: &Tool,
    ) {
        let name = &tool.name;
        let (outcome, why, hint) = match self.settings.approval_of(tool) {
            Approval::Confirm if tool.writes_definitions() => (
                "park",
                "writes definitions",
                "no trigger can grant that: approve each run by hand".into(),
            ),
            Approval::Confirm if !trigger.approve.contains(name) => (
                "park",
                "needs confirmation",
                format!("add `approve: [{name}]`"),
            ),
            Approval::Admin => (
                "park",
                "needs an admin's approval",
                "no trigger can grant that: approve each run by hand".into(),
            ),
            Approval::Never => (
                "be denied",
                "has `approval: never`",
                "disable the trigger".into(),
            ),
            _ if tool.is_interactive() => (
                "be denied",
                "is interactive",
                format!("remove `interactive` from {name}"),
            ),
            _ => return,
        };
        let error = Error::broken(format!(
            "this trigger will {outcome} every time: {name} {why}"
        ))
        .hint(hint);
        self.add(
            reading,
            &YamlPlace::default().key("invokes"),
            Severity::Warning,
            error,
        );
    }

    /// Reports cycles of calls. The depth-first search has its own stack, since a chain of calls may be as long as the
    /// workspace.
    fn check_cycles(&mut self) {
        let mut finished: BTreeSet<&Name> = BTreeSet::new();
        for (start, reading) in self.tools.clone() {
            let mut path = vec![(start, reading, self.mentions(reading))];
            let mut on_path = BTreeMap::from([(start, 0)]);
            while let Some((name, reading, references)) = path.last_mut() {
                let name = *name;
                let reading = *reading;
                let next = if finished.contains(name) {
                    None
                } else {
                    references.next()
                };
                let Some((callee, place)) = next else {
                    finished.insert(name);
                    on_path.remove(name);
                    path.pop();
                    continue;
                };
                if let Some(first) = on_path.get(callee) {
                    let names: Vec<Name> = path[*first..]
                        .iter()
                        .map(|(name, ..)| (*name).clone())
                        .collect();
                    let files: Vec<&str> = path[*first..]
                        .iter()
                        .map(|(_, reading, _)| reading.document.file.as_str())
                        .collect();
                    let mut error = cycle_error(&names);
                    error.message += &format!(" (in {})", files.join(", "));
                    self.add(reading, place, Severity::Error, error);
                } else if let Some(next) = self.tools.get(callee) {
                    on_path.insert(callee, path.len());
                    path.push((callee, next, self.mentions(next)));
                }
            }
        }
    }
}
