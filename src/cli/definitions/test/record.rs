//! `tools test record`.

use std::path::Path;

use serde_json::json;

use crate::cli::ui::{out, safe};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Name, Run};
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
        let run = session.store.find_run_or_latest(&self.run)?;
        let root = &session.workspace.root;
        let file = if self.stdout {
            None
        } else {
            Some(self.free_file(root, &run)?)
        };

        let recording = testing::record(session, run, context.stop()?)?;
        if let Some(file) = &file {
            text::write_atomically(&root.join(file), &recording.text)?;
        }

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

    /// The file to write, relative to the workspace. One that exists is never replaced.
    fn free_file(&self, root: &Path, run: &Run) -> Result<String> {
        let stems = match &self.name {
            Some(name) => vec![name.to_string()],
            None => vec![
                run.tool_name.to_string(),
                format!("{}-{}", run.tool_name, run.run_id.short()),
            ],
        };
        for stem in &stems {
            let file = format!("{FOLDER}/{stem}.yaml");
            if root.join(&file).symlink_metadata().is_err() {
                return Ok(file);
            }
        }
        let last = &stems[stems.len() - 1];
        Err(Error::usage(format!("{FOLDER}/{last}.yaml exists already"))
            .hint("remove it, or choose another with --name"))
    }
}
