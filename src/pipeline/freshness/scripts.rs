//! Finds the script files that a tool's commands start, by reading the commands. Nothing is run.
//!
//! A file counts for its position: as the program, or as what an interpreter is given. Since any program may start
//! another, as xargs and flock do, one that looks like a script counts wherever it is named.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::domain::{Action, CommandAction, EnvView, Object, Program, Tool, Variables, argument};
use crate::events::glob::{FileKind, FileState};
use crate::pipeline::cleanup_variables::names_in;
use crate::pipeline::render;
use crate::pipeline::sources::ToolGlobs;
use crate::stop::Stop;
use crate::workspace::Workspace;
use crate::{process, sandbox, text};

/// How much of a script is read for the variables that it names and the scripts that it starts.
const SCRIPT_BYTES: u64 = 256 * 1024;
/// How deep scripts that start scripts are followed.
const MOST_DEPTH: usize = 8;
/// The longest value of a variable that is followed. A variable that is joined to itself doubles with each line.
const MOST_VALUE_BYTES: usize = 4096;

/// The words that may stand before a command's program.
const PREFIXES: [&str; 17] = [
    "!", "{", "command", "do", "elif", "else", "env", "exec", "if", "nice", "nohup", "sudo",
    "then", "time", "timeout", "until", "while",
];
const SHELLS: [&str; 7] = [".", "bash", "dash", "ksh", "sh", "source", "zsh"];
/// Programs that run the first file that they are given, named without a version at their end.
const INTERPRETERS: [&str; 17] = [
    "Rscript", "bun", "deno", "elixir", "fish", "julia", "lua", "node", "perl", "php", "pwsh",
    "pypy", "python", "ruby", "ts-node", "tsx", "uv",
];
/// These run the file after `-f`.
const WITH_FILE_FLAG: [&str; 6] = ["awk", "gawk", "jq", "make", "psql", "sed"];
const EXTENSIONS: [&str; 6] = ["bash", "pl", "py", "rb", "sh", "zsh"];

#[derive(Default)]
pub struct Scripts {
    /// Ends the search for what a glob matches.
    pub stop: Stop,
    pub files: BTreeSet<PathBuf>,
    /// The variables that the scripts may read.
    pub variables: BTreeSet<String>,
}

/// Reads one command of a definition, and the shell scripts that it leads to.
struct CommandScanner<'a> {
    workspace: &'a Workspace,
    found: &'a mut Scripts,
    inherited: EnvView,
    /// The variables that the command has beyond those that it inherits.
    own_variables: BTreeMap<String, String>,
    /// The folder where the command starts, and each one that a `cd` may have taken it to.
    folders: Vec<PathBuf>,
    /// Whether the command's first program has been seen.
    has_begun: bool,
    /// How many scripts are being read, each for the one before.
    depth: usize,
}

impl Scripts {
    /// Adds the scripts that the commands of `tool` start. A word whose template needs more than `variables` is passed
    /// over.
    pub fn add_tool(
        &mut self,
        workspace: &Workspace,
        tool: &Tool,
        input: &Object,
        variables: &Variables,
    ) {
        if let Action::Command(command) = &tool.action {
            self.add_command(workspace, tool, command, input, &variables.clone());
        }
        for inline in tool.written_steps().filter_map(|step| step.inline()) {
            self.add_command(workspace, tool, &inline.command, input, &variables.clone());
        }
    }

    fn add_command(
        &mut self,
        workspace: &Workspace,
        tool: &Tool,
        command: &CommandAction,
        input: &Object,
        variables: &Variables,
    ) {
        let mut own_variables = BTreeMap::new();
        for (name, value) in input {
            own_variables
                .extend(argument::text(value).map(|text| (argument::variable(name), text)));
        }
        for (name, value) in command.env.evaluate(variables) {
            own_variables.extend(value.map(|value| (name, value.unwrap_or_default())));
        }
        let cwd = command
            .cwd
            .as_ref()
            .and_then(|cwd| cwd.render(variables).ok());

        let mut scanner = CommandScanner {
            workspace,
            found: self,
            inherited: workspace.env_view_for(tool, false),
            own_variables,
            folders: vec![workspace.path_for(tool, &cwd.unwrap_or_default())],
            has_begun: false,
            depth: 0,
        };
        match &command.program {
            Program::Argv { command } => {
                let words = command
                    .iter()
                    .flat_map(|item| render::arguments(item, variables));
                scanner.read_words(&words.flatten().collect::<Vec<_>>());
            }
            Program::Script { script, shell } => {
                scanner.read_shell(script);
                scanner.read_words(shell);
            }
        }
    }
}

impl CommandScanner<'_> {
    fn read_shell(&mut self, script: &str) {
        // A variable can hold the very command that runs it.
        if self.depth == MOST_DEPTH {
            return;
        }
        self.depth += 1;
        let script = script.replace("\\\n", " ");
        let lines = script
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'));
        for command in lines.flat_map(|line| line.split([';', '&', '|', '(', ')', '`'])) {
            let words = shlex::split(command).unwrap_or_else(|| {
                let unquoted = command.replace(['"', '\''], "");
                unquoted.split_whitespace().map(String::from).collect()
            });
            let words: Vec<String> = words.iter().map(|word| self.expand(word)).collect();
            self.read_words(&words);
            // A variable that is not quoted may hold a whole command.
            if command.contains('$') && words.iter().any(|word| word.contains(' ')) {
                self.read_positions(&Vec::from_iter(
                    words.join(" ").split(' ').map(String::from),
                ));
            }
            self.note_variables(&words);
        }
        self.depth -= 1;
    }

    /// Follows `NAME=value`, and takes what a `for` goes through as if it were written out.
    fn note_variables(&mut self, words: &[String]) {
        for word in words {
            // A value that is not known must not hide the one that the command was given.
            if let Some((name, value)) = word.split_once('=')
                && !value.is_empty()
                && !value.contains('$')
                && value.len() < MOST_VALUE_BYTES
            {
                self.own_variables.insert(name.into(), value.into());
            }
        }
        let Some(start) = words.iter().position(|word| word == "for") else {
            return;
        };
        if words.get(start + 2).is_none_or(|word| word != "in") {
            return;
        }

        let tool_globs = ToolGlobs {
            folder: self.folders[self.folders.len() - 1].clone(),
            sources: words[start..]
                .iter()
                .filter(|word| word.contains(['*', '?']))
                .cloned()
                .collect(),
            generates: Vec::new(),
            scripts: BTreeSet::new(),
        };
        let found = tool_globs
            .source_glob(self.workspace)
            .and_then(|glob| glob.scan(&self.found.stop));
        for file in found.unwrap_or_default().files {
            self.add_if_script(&file.path);
        }
    }

    /// Finds the scripts of one command: by their position, and by looking like scripts.
    fn read_words(&mut self, words: &[String]) {
        self.read_positions(words);
        let mut is_redirected = false;
        for word in words {
            if !is_redirected && !word.contains('>') {
                // The word may be a command for `flock -c`, an assignment, or the default in `${NAME:-default}`.
                let word = word.replace(":-", " ");
                for name in word.split([' ', '=', '}']).chain([word.as_str()]) {
                    for path in self
                        .paths_for(name)
                        .into_iter()
                        .chain(self.find_program(name))
                    {
                        self.add_if_script(&path);
                    }
                }
            }
            is_redirected = word.ends_with('>');
        }
    }

    fn add_if_script(&mut self, path: &Path) {
        let has_extension = path
            .extension()
            .is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known));
        let kind = FileState::of(path).map(|state| state.kind).ok();
        if kind == Some(FileKind::Executable) || (kind == Some(FileKind::Plain) && has_extension) {
            self.add_file(path, false, false);
        }
    }

    /// Finds the files that a command runs as its program, or gives to an interpreter.
    fn read_positions(&mut self, words: &[String]) {
        let is_prefix = |word: &str| {
            PREFIXES.contains(&word)
                || word.contains('=')
                || word.starts_with(|letter: char| letter == '-' || letter.is_ascii_digit())
        };
        let Some(start) = words.iter().position(|word| !is_prefix(word)) else {
            return;
        };
        let words = &words[start..];
        if let [program, .., folder] = words
            && (program == "cd" || program == "pushd")
        {
            let mut below = self.paths_for(folder).into_iter();
            self.folders.extend(below.find(|folder| folder.is_dir()));
            return;
        }

        let is_first = !std::mem::replace(&mut self.has_begun, true);
        if let Some(program) = self.find_program(&words[0]) {
            // A later binary is likely one that the script has just built.
            self.add_file(&program, false, is_first);
        }

        // An interpreter may follow a launcher, as in `poetry run python`.
        for (index, word) in words.iter().enumerate() {
            let name = word.rsplit('/').next().unwrap_or_default();
            let unversioned =
                name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
            let arguments = &words[index + 1..];
            if SHELLS.contains(&name) && (index == 0 || name.ends_with("sh")) {
                self.read_arguments(arguments, true);
            } else if INTERPRETERS.contains(&unversioned) {
                self.read_arguments(arguments, false);
            } else if WITH_FILE_FLAG.contains(&name)
                && let Some(flag) = arguments.iter().position(|word| word == "-f")
            {
                self.read_arguments(&arguments[flag + 1..], false);
            }
        }
    }

    /// Adds the first file among an interpreter's arguments, unless the code comes some other way.
    fn read_arguments(&mut self, arguments: &[String], is_shell: bool) {
        for (index, word) in arguments.iter().enumerate() {
            let is_short_flag = word.starts_with('-') && !word.starts_with("--");
            if is_short_flag && is_shell && word.ends_with('c') {
                if let Some(script) = arguments.get(index + 1) {
                    self.read_shell(script);
                }
                return;
            }
            let gives_code = is_short_flag && !is_shell && word.ends_with(['c', 'e', 'm']);
            if gives_code || word.contains('>') {
                return;
            }
            if let Some(file) = self.paths_for(word).iter().find(|path| path.is_file()) {
                self.add_file(file, is_shell, true);
                return;
            }
        }
    }

    /// The file of the program `name`. Of the folders in PATH, only those within the workspace are searched.
    fn find_program(&self, name: &str) -> Option<PathBuf> {
        if name.contains('/') {
            let runnable = |path: &PathBuf| {
                process::find_program_on(&path.to_string_lossy(), "".as_ref(), Path::new("/"))
            };
            return self.paths_for(name).iter().find_map(runnable);
        }
        let cwd = &self.folders[0];
        let search_path = self.variable("PATH")?;
        let mut folders = search_path
            .split(':')
            .filter(|folder| cwd.join(folder).starts_with(&self.workspace.root));
        folders.find_map(|folder| process::find_program_on(name, folder.as_ref(), cwd))
    }

    fn add_file(&mut self, path: &Path, is_shell: bool, may_be_binary: bool) {
        // The file keeps its own name, so that a link which is turned to another script is a change.
        let folder = sandbox::destination(path.parent().unwrap_or(path));
        let path = folder.join(path.file_name().unwrap_or_default());
        if self.found.files.contains(&path)
            || path.to_str().is_none()
            || self.workspace.is_own_state(&path)
        {
            return;
        }

        let mut start = Vec::new();
        let read =
            text::open(&path).and_then(|file| file.take(SCRIPT_BYTES).read_to_end(&mut start));
        // A file that cannot be read here cannot be read by an interpreter either.
        if read.is_err() {
            return;
        }
        let is_binary = start.contains(&0);
        if may_be_binary || !is_binary {
            self.found.files.insert(path.clone());
        }
        if is_binary {
            return;
        }

        let script = String::from_utf8_lossy(&start);
        self.found.variables.extend(names_in(&script));
        let first_line = script.lines().next().unwrap_or_default();
        let names_shell =
            first_line.starts_with("#!") && first_line.split(' ').any(|word| word.ends_with("sh"));
        if is_shell || names_shell || path.extension().is_some_and(|extension| extension == "sh") {
            let folder = folder.to_string_lossy();
            let mut script = script.into_owned();
            for own_path in ["$0", "\"$0\"", "\"${BASH_SOURCE[0]}\""] {
                script = script.replace(&format!("$(dirname {own_path})"), &folder);
            }
            self.read_shell(&script);
        }
    }

    /// The paths that `word` may mean, with the one in the folder of the latest `cd` first.
    fn paths_for(&self, word: &str) -> Vec<PathBuf> {
        if word.starts_with("~/") {
            return vec![self.workspace.path(word)];
        }
        self.folders
            .iter()
            .rev()
            .map(|folder| folder.join(word))
            .collect()
    }

    /// Fills in `$NAME` and `${NAME}`, where the command is given that variable.
    fn expand(&self, word: &str) -> String {
        let mut pieces = word.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let braced = piece
                .strip_prefix('{')
                .and_then(|rest| rest.split_once('}'));
            let end = piece.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            let (name, after) = braced.unwrap_or(piece.split_at(end.unwrap_or(piece.len())));
            match self.variable(name) {
                Some(value) => expanded.extend([&value, after]),
                None => expanded.extend(["$", piece]),
            }
        }
        expanded
    }

    fn variable(&self, name: &str) -> Option<String> {
        if name == "PWD" {
            return Some(self.folders.last()?.to_string_lossy().into_owned());
        }
        let own = self.own_variables.get(name).cloned();
        own.or_else(|| self.inherited.get(name))
    }
}
