//! Reads `tests.d/`, and checks the names in it against the definitions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use super::file_problem;
use super::read::{IncludedTools, ReadingContext, TestReading, file_stem, read_tests};
use super::scan::scan;
use crate::domain::{Kind, Name, Problem, Severity, Tool, input, suggest, takes_other_parameters};
use crate::error::Error;
use crate::workspace::test_case::{Aspect, ExpectedCall, FOLDER, Test, TestStart};
use crate::yaml::YamlPlace;

static EMBEDDED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/embedded_tests.rs"));

#[derive(Default)]
pub struct TestFiles {
    pub readings: Vec<TestReading>,
    /// The problems of files that could not be read, or that hold no test.
    pub problems: Vec<Problem>,
}

/// What the definitions let a test name.
pub struct KnownNames<'a> {
    /// The name of every definition, broken ones included.
    pub names: BTreeSet<(Kind, Name)>,
    pub tools: BTreeMap<&'a Name, &'a Tool>,
    pub included: &'a IncludedTools,
}

impl TestFiles {
    pub(super) fn add(
        &mut self,
        root: &Path,
        context: &ReadingContext,
        is_wanted: &dyn Fn(&str) -> bool,
    ) {
        let folder = root.join(
            context
                .inclusion()
                .map_or("", |inclusion| &inclusion.folder),
        );
        for file in scan(root, &folder.join(FOLDER)) {
            if !is_wanted(&file.name) {
                continue;
            }
            match file
                .text()
                .map(|text| read_tests(&file.name, &text, context))
            {
                Ok(readings) if readings.is_empty() => {
                    let error = Error::broken("the file holds no test")
                        .hint("write one in it, or remove it");
                    self.problems
                        .push(file_problem(&file.name, Severity::Error, error));
                }
                Ok(readings) => self.readings.extend(readings),
                Err(error) => self
                    .problems
                    .push(file_problem(&file.name, Severity::Error, error)),
            }
        }
    }

    /// The tests that come with the built-ins and packs. A file is named after the definition that it tests.
    pub fn built_in(known: &KnownNames) -> Self {
        let is_there = |file: &str| {
            known
                .names
                .iter()
                .any(|(_, name)| name.as_str() == file_stem(file))
        };
        let files = EMBEDDED.iter().filter(|(file, _)| is_there(file));
        Self {
            readings: files
                .flat_map(|(file, text)| read_tests(file, text, &ReadingContext::default()))
                .collect(),
            problems: Vec::new(),
        }
    }

    /// Marks as broken each test that names something unknown. Otherwise a misspelt `never` would always hold.
    pub fn check_names(&mut self, known: &KnownNames) {
        for reading in &mut self.readings {
            let faults = reading
                .test
                .as_ref()
                .map(|test| known.faults(test))
                .unwrap_or_default();
            for (place, error) in faults {
                reading
                    .problems
                    .push(reading.problem(&place, Severity::Error, error));
                reading.test = None;
            }
        }
    }
}

impl KnownNames<'_> {
    fn faults(&self, test: &Test) -> Vec<(YamlPlace, Error)> {
        let kind = if matches!(test.start, TestStart::Tool { .. }) {
            Kind::Tool
        } else {
            Kind::Trigger
        };
        if let Some(name) = test.subject()
            && !self.names.contains(&(kind, name.clone()))
            && (kind == Kind::Trigger || !self.included.may_be_unlisted(name))
        {
            return vec![(
                YamlPlace::default().key(&kind.to_string()),
                self.unknown(kind, name, &[]),
            )];
        }
        let own_steps = match &test.start {
            TestStart::Tool { tool, .. } => self.steps_of(tool),
            _ => Vec::new(),
        };
        let is_step = |name: &Name| {
            let caller = name.namespace().and_then(|caller| Name::parse(caller).ok());
            own_steps
                .iter()
                .any(|step| step.as_str().rsplit('.').next() == Some(name.as_str()))
                || caller.is_some_and(|caller| self.steps_of(&caller).contains(name))
        };
        let is_known = |name: &Name| {
            self.names.contains(&(Kind::Tool, name.clone()))
                || is_step(name)
                || self.included.may_be_unlisted(name)
        };

        let mut faults = Vec::new();
        let never = test.expect.never.iter().map(|call| &call.tool);
        for mention in never
            .chain(&test.run)
            .chain(&test.approve)
            .chain(&test.deny)
        {
            if !is_known(&mention.name) {
                let error = self.unknown(Kind::Tool, &mention.name, &own_steps);
                faults.push((mention.place.clone(), error));
            }
        }
        for call in &test.expect.never {
            faults.extend(self.unknown_parameters(call));
        }
        faults
    }

    fn unknown_parameters(&self, call: &ExpectedCall) -> Vec<(YamlPlace, Error)> {
        let tool = self
            .tools
            .get(&call.tool.name)
            .filter(|tool| !takes_other_parameters(tool.input_schema.as_ref()));
        let (Some(tool), Some(Value::Object(with))) = (tool, call.aspects.get(&Aspect::With))
        else {
            return Vec::new();
        };
        let parameters = tool.parameters();
        let unknown = with
            .keys()
            .filter(|key| !parameters.iter().any(|parameter| parameter.name == **key));
        let place = |key: &str| call.tool.place.key("with").key(key).at_key();
        unknown
            .map(|key| (place(key), input::unknown_parameter(tool, &parameters, key)))
            .collect()
    }

    fn steps_of(&self, tool: &Name) -> Vec<Name> {
        self.tools
            .get(tool)
            .map(|tool| tool.inline_names())
            .unwrap_or_default()
    }

    fn unknown(&self, kind: Kind, name: &Name, steps: &[Name]) -> Error {
        let defined = self
            .names
            .iter()
            .filter(|(other, _)| *other == kind)
            .map(|(_, name)| name.as_str());
        let ids = steps
            .iter()
            .filter_map(|step| step.as_str().rsplit('.').next());
        let candidates = defined.chain(steps.iter().map(Name::as_str)).chain(ids);
        let hint = suggest::did_you_mean(name.as_str(), candidates);
        Error::broken(format!("there is no {kind} named {name}"))
            .hint(hint.unwrap_or("correct the name".into()))
    }
}
