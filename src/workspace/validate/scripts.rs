//! Warns of a script that its interpreter cannot parse.

use std::collections::BTreeMap;

use crate::domain::{Problem, Severity};
use crate::error::Error;
use crate::process::syntax::Parser;
use crate::surroundings::Surroundings;
use crate::workspace::read::{DefinitionReading, ScriptToCheck};

/// The places where each script's text is written, so that a repeated script is parsed once.
type ScriptUses<'a> = BTreeMap<&'a str, Vec<(&'a DefinitionReading, &'a ScriptToCheck)>>;

pub fn check(readings: &[&DefinitionReading], surroundings: &Surroundings) -> Vec<Problem> {
    let mut by_parser: BTreeMap<Parser, ScriptUses> = BTreeMap::new();
    for reading in readings {
        for script in &reading.notes.scripts {
            if let Some(parser) = Parser::of(&script.program, &script.text) {
                by_parser
                    .entry(parser)
                    .or_default()
                    .entry(&script.text)
                    .or_default()
                    .push((reading, script));
            }
        }
    }
    let mut problems = Vec::new();
    for (parser, uses) in by_parser {
        let texts: Vec<&str> = uses.keys().copied().collect();
        for fault in parser.faults(&texts, surroundings) {
            let lines = fault.script.split_inclusive('\n');
            // A shell finds that something was left open only after the last line.
            let above = fault.line.min(lines.clone().count()).saturating_sub(1);
            let offset = lines.take(above).map(str::len).sum();
            for (reading, script) in &uses[fault.script] {
                let error = Error::broken(format!(
                    "{} cannot parse this script: {}",
                    script.program, fault.message
                ));
                let error = error.hint(advice(&fault.message));
                problems.extend(reading.problem(
                    &script.place.inside(offset),
                    Severity::Warning,
                    error,
                ));
            }
        }
    }
    problems
}

fn advice(message: &str) -> &'static str {
    let has = |signs: &[&str]| signs.iter().any(|sign| message.contains(sign));
    if has(&["here-document"]) {
        "put its end word alone on a line, indented no more than the script's first line"
    } else if has(&["matching", "nterminated", "never closed"]) {
        "close the quote or the bracket"
    } else if has(&["end of file"]) {
        "add the `fi`, `done`, `esac` or `}` that is missing"
    } else {
        "correct this line or the one above, or name the script's language in `shell`"
    }
}
