//! `tools test`.

mod junit;
mod record;
mod report;

use std::path::Path;

use serde_json::json;

use crate::cli::ui::{annotation, out};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Status, suggest};
use crate::error::{Error, Result};
use crate::sql;
use crate::testing::{self, Case, Fixture, TestResult};
use crate::workspace::test_case::FOLDER;

#[derive(clap::Args)]
pub struct TestArgs {
    #[command(subcommand)]
    command: Option<TestCommand>,
    /// Run only these: a test's name, its file or folder, or the tool or trigger that it tests
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: TestFormat,
    /// Fail on warnings too, such as a mock that was never used
    #[arg(long)]
    strict: bool,
    /// Run the tests that come with the built-ins and packs, on your copies of those
    #[arg(long)]
    builtin: bool,
}

#[derive(clap::Subcommand)]
enum TestCommand {
    /// Turn a past run into a test
    Record(record::TestRecordArgs),
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum TestFormat {
    #[default]
    Text,
    /// JUnit XML
    Junit,
    /// Annotations for GitHub Actions
    Github,
    Json,
}

impl TestArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        if let Some(TestCommand::Record(args)) = self.command {
            return args.execute(context);
        }
        let workspace = context.workspace()?;
        let stop = context.stop()?;
        let format = if context.json() {
            TestFormat::Json
        } else {
            self.format
        };
        let root = workspace.root.clone();
        sql::stop_syncing();
        let fixture = Fixture::new(workspace)?;
        let files = testing::load(&fixture, self.builtin);

        let mut results = Vec::new();
        for case in self.chosen(testing::cases(&files))? {
            let mut result = case.run(&fixture, stop);
            if stop.has_fired() {
                return Ok(Status::Cancelled.into());
            }
            result.passed &= !self.strict || result.findings.is_empty();
            match format {
                TestFormat::Text => out::line(report::describe(&result)),
                TestFormat::Github => annotate(&result, &root, context),
                TestFormat::Junit | TestFormat::Json => {}
            }
            results.push(result);
        }

        let failed = results.iter().filter(|result| !result.passed).count();
        match format {
            TestFormat::Text | TestFormat::Github => out::line(report::summary(&results)),
            TestFormat::Junit => out::line(junit::document(&results)),
            TestFormat::Json => out::json(
                &json!({"tests": results, "passed": results.len() - failed, "failed": failed}),
            ),
        }
        Ok(CliExit::success_if(failed == 0))
    }

    fn chosen<'a>(&self, mut cases: Vec<Case<'a>>) -> Result<Vec<Case<'a>>> {
        if cases.is_empty() {
            // In CI, having nothing to run is a failed check.
            return Err(if self.builtin {
                Error::failed("this workspace has no built-in that comes with tests")
            } else {
                Error::failed(format!("there are no tests in {FOLDER}")).hint(format!(
                    "write {FOLDER}/NAME.yaml with `tool: NAME`, or use `tools test record RUN`"
                ))
            });
        }
        let names: Vec<&str> = self
            .names
            .iter()
            .map(|name| name.trim_start_matches("./").trim_end_matches('/'))
            .collect();
        let selectors: Vec<&str> = cases.iter().flat_map(Case::selectors).collect();
        if let Some(unknown) = names.iter().find(|name| !selectors.contains(name)) {
            let hint = suggest::did_you_mean(unknown, selectors)
                .unwrap_or("`tools test` runs them all".into());
            return Err(Error::not_found(format!("there is no test named {unknown}")).hint(hint));
        }
        cases.retain(|case| {
            names.is_empty() || case.selectors().iter().any(|word| names.contains(word))
        });
        Ok(cases)
    }
}

fn annotate(result: &TestResult, root: &Path, context: &CliContext) {
    for finding in &result.findings {
        let mut problem = finding.problem.clone();
        problem.file = annotation::from_here(&root.join(&problem.file), &context.surroundings);
        problem.message = format!("{}: {}", result.name, report::plain_details(finding));
        problem.hint = None;
        out::line(annotation::line(&problem));
    }
}
