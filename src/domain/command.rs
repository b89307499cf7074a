//! A command to run, as a tool or an inline step defines it.

use serde::{Deserialize, Serialize};

use super::{EnvEntries, RunsOn, Template, words};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommandAction {
    #[serde(flatten)]
    pub program: Program,
    pub env: EnvEntries,
    pub cwd: Option<Template>,
    pub stdin: Option<Template>,
    pub output: OutputFormat,
    pub success_codes: Vec<i32>,
    pub interactive: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs_on: Option<RunsOn>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Program {
    Argv { command: Vec<Template> },
    Script { script: String, shell: Vec<String> },
}

words! {
    #[derive(Default)]
    pub enum OutputFormat {
        #[default]
        Text = "text",
        Json = "json",
    }
}

impl CommandAction {
    /// The name under which the `stdin` template sees which files are private.
    pub const WITHHELD_FILES: &str = "withheld_files";

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let argv = if let Program::Argv { command } = &self.program {
            &command[..]
        } else {
            &[]
        };
        argv.iter()
            .chain(self.env.values())
            .chain(&self.stdin)
            .chain(&self.cwd)
            .chain(self.runs_on.iter().flat_map(RunsOn::parts))
    }

    /// Where the command runs, unless that is this machine.
    pub fn elsewhere(&self) -> Option<&RunsOn> {
        self.runs_on.as_ref().filter(|runs_on| !runs_on.is_local())
    }
}
