//! `tools test record`.

use serde_json::json;

use crate::cli::ui::{out, safe};
use crate::cli::{CliContext, CliExit};
use crate::domain::Name;
use crate::error::{Error, Result};
use crate::workspace::test_case::FOLDER;
use crate::{testing, text};

#[derive(clap::Args)]
pub struct TestRecordArgs {
    /// A run's id, or a tool for its latest run
    #[arg(value_name = "NAME|RUN_ID")]
    run: String,
    /// Write tests.d/STEM.yaml. Default: the tool's name, with the run's id if that is taken
    #[arg(long, value_name = "STEM")]
    name: Option<Name>,
    /// Print the test, and write no file
    #[arg(long, conflicts_with = "name")]
    stdout: bool,
}

impl TestRecordArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.session()?;
        let (run, root) = (
            session.store.find_run_or_latest(&self.run)?,
            &session.workspace.root,
        );
        let stems = match &self.name {
            Some(name) => vec![name.to_string()],
            None => vec![
                run.tool_name.to_string(),
                format!("{}-{}", run.tool_name, run.run_id.short()),
            ],
        };
        let mut files = stems.iter().map(|stem| format!("{FOLDER}/{stem}.yaml"));
        let file = files
            .find(|file| root.join(file).symlink_metadata().is_err())
            .filter(|_| !self.stdout);
        if file.is_none() && !self.stdout {
            return Err(Error::usage(format!(
                "{FOLDER}/{}.yaml exists already",
                stems[stems.len() - 1]
            ))
            .hint("remove it, or choose another with --name"));
        }
        let recording = testing::record(session, run, context.stop()?)?;
        file.iter()
            .try_for_each(|file| text::write_atomically(&root.join(file), &recording.text))?;
        let result = json!({"file": file, "test": recording.text, "failures": recording.failures});
        let exit = context.present(&result, |_| match &file {
            Some(file) => out::line(format_args!("wrote {file}")),
            None if out::is_terminal() => out::line(safe(recording.text.trim_end())),
            None => _ = out::bytes(recording.text.as_bytes()),
        });
        out::warning(
            "the test holds the run's data, with only its secrets masked: read it before you share it",
        );
        if let Some(first) = recording.failures.first() {
            out::warning(&format!(
                "it does not pass as the definitions are now: {first}"
            ));
        }
        exit
    }
}
