//! Has an interpreter parse scripts without running them. Starting it costs far more than one script does, so
//! it is given many at a time.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::program::{find_program, helper};
use crate::surroundings::Surroundings;

/// A batch is passed as one argument, so it stays below the system's limit on that.
const BATCH_BYTES: usize = 100_000;
/// The search stops here, because finding each fault costs several starts of the shell.
const MOST_FAULTS: usize = 25;

/// Comes before each script of a batch. It makes the script a loop's condition, which a stray `fi`, `done` or `}` cannot close.
const BEFORE: &str = "until :\n";
/// Comes after each script. To a shell that is still inside one of the script's quotes, one of the three comments is an error.
const AFTER: &str = "\n\ndo :; done\n#' ;; ;;\n#\" ;; ;;\n#` ;; ;;\n";

const PYTHON: &str = "
import ast, json, sys
for index, text in enumerate(json.load(sys.stdin)):
    try: ast.parse(text)
    except SyntaxError as error: print(json.dumps([index, error.lineno or 1, error.msg]))
    except (ValueError, RecursionError, MemoryError): pass
";

/// An interpreter that can check the syntax of scripts.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parser<'a> {
    program: &'a str,
    language: ScriptLanguage,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ScriptLanguage {
    Shell,
    /// bash with `extglob`. A script turns that on only as it runs, so the parser must be given it as an option.
    ExtendedBash,
    Python,
}

pub struct SyntaxFault<'a> {
    pub script: &'a str,
    /// Counted from 1.
    pub line: usize,
    pub message: String,
}

impl<'a> Parser<'a> {
    /// Returns a parser only for the system's own interpreters: the definitions may be anybody's, and must not choose
    /// what program a check starts.
    pub fn of(program: &'a str, script: &str) -> Option<Self> {
        let name = ["/bin/", "/usr/bin/", "/usr/local/bin/"]
            .iter()
            .find_map(|folder| program.strip_prefix(folder))
            .unwrap_or(program);
        let language = match name {
            "bash" if script.contains("extglob") => ScriptLanguage::ExtendedBash,
            "bash" | "sh" | "dash" => ScriptLanguage::Shell,
            "python3" => ScriptLanguage::Python,
            _ => return None,
        };
        if script.len() >= BATCH_BYTES || script.contains('\0') {
            return None;
        }
        Some(Self { program, language })
    }

    /// Returns the scripts' syntax errors, or none if the interpreter is missing or cannot be started.
    pub fn faults<'s>(
        &self,
        scripts: &[&'s str],
        surroundings: &Surroundings,
    ) -> Vec<SyntaxFault<'s>> {
        let Some(path) =
            &find_program(self.program, surroundings).filter(|path| path.is_absolute())
        else {
            return Vec::new();
        };
        if self.language == ScriptLanguage::Python {
            return python_faults(path, scripts).unwrap_or_default();
        }

        let check = |scripts: &[&'s str]| {
            let mut faults = Vec::new();
            for batch in batches(scripts) {
                self.bisect(path, batch, &mut faults);
            }
            faults
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            let start = |scripts| {
                std::thread::Builder::new()
                    .spawn_scoped(scope, move || check(scripts))
                    .ok()
            };
            let workers: Vec<_> = scripts
                .chunks(scripts.len().div_ceil(threads).max(200))
                .map(start)
                .collect();
            workers
                .into_iter()
                .flat_map(|worker| worker?.join().ok())
                .flatten()
                .collect()
        })
    }

    /// Halves a batch that does not parse, down to single scripts. Only an error in a script by itself is reported.
    fn bisect<'s>(&self, path: &Path, scripts: &[&'s str], faults: &mut Vec<SyntaxFault<'s>>) {
        if faults.len() >= MOST_FAULTS {
            return;
        }
        if let [script] = scripts {
            if let Some(mut fault) = self.first_fault(path, script) {
                if self.counts_lines_from_zero(path) {
                    fault.line += 1;
                }
                faults.push(fault);
            }
            return;
        }
        let joined: String = scripts
            .iter()
            .flat_map(|script| [BEFORE, script, AFTER])
            .collect();
        if self.parse_error(path, &joined).is_some() {
            let (first, second) = scripts.split_at(scripts.len() / 2);
            self.bisect(path, first, faults);
            self.bisect(path, second, faults);
        }
    }

    fn first_fault<'s>(&self, path: &Path, script: &'s str) -> Option<SyntaxFault<'s>> {
        shell_fault(script, &self.parse_error(path, script)?)
    }

    /// bash before 5.1, such as that of macOS, calls the first line after `-c` line 0.
    fn counts_lines_from_zero(&self, path: &Path) -> bool {
        self.first_fault(path, "fi")
            .is_some_and(|fault| fault.line == 0)
    }

    fn parse_error(&self, path: &Path, text: &str) -> Option<String> {
        let mut shell = shell_without_environment(path);
        if self.language == ScriptLanguage::ExtendedBash {
            shell.args(["-O", "extglob"]);
        }
        // After `--` a script that starts like an option stays a script.
        let output = shell
            .args(["-n", "-c", "--", text, "script"])
            .stdin(Stdio::null())
            .output()
            .ok()?;
        if output.stderr.is_empty() {
            return None;
        }
        Some(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

/// The environment is cleared, since a variable such as `BASH_ENV` could name a file for the shell to read first.
fn shell_without_environment(path: &Path) -> Command {
    let mut command = helper(path);
    command.env_clear().current_dir("/");
    command
}

/// Splits the scripts into runs that each fit in one argument.
fn batches<'a, 's>(scripts: &'a [&'s str]) -> Vec<&'a [&'s str]> {
    let mut bytes = 0;
    let batches = scripts.chunk_by(move |last, next| {
        bytes += last.len() + BEFORE.len() + AFTER.len();
        let fits = bytes + next.len() < BATCH_BYTES && !has_open_heredoc(last);
        bytes = if fits { bytes } else { 0 };
        fits
    });
    batches.collect()
}

/// A here-document that is never ended would swallow the next scripts of a batch, up to one that has its delimiter.
fn has_open_heredoc(script: &str) -> bool {
    script.match_indices("<<").any(|(offset, _)| {
        let rest = &script[offset + 2..];
        let word = rest.trim_start_matches(['-', ' ', '\'', '"', '\\']);
        let word = word
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .next()
            .unwrap_or(word);
        let ends = |line: &str| {
            line == word || (rest.starts_with('-') && line.trim_start_matches('\t') == word)
        };
        !script[..offset].ends_with('<')
            && word.starts_with(char::is_alphabetic)
            && !rest.lines().any(ends)
    })
}

/// Parses a shell's error. bash says `script: -c: line 3: …`, and dash `script: 3: …`.
fn shell_fault<'s>(script: &'s str, stderr: &str) -> Option<SyntaxFault<'s>> {
    let stderr = stderr.lines().next()?.strip_prefix("script: ")?;
    let (line, message) = stderr
        .trim_start_matches("-c: ")
        .trim_start_matches("line ")
        .split_once(": ")?;
    Some(SyntaxFault {
        script,
        line: line.parse().ok()?,
        message: message.trim_start_matches("warning: ").into(),
    })
}

fn python_faults<'s>(path: &Path, scripts: &[&'s str]) -> Option<Vec<SyntaxFault<'s>>> {
    // The environment is kept, because a version manager's shim needs it. `-I` makes Python itself ignore it.
    let mut python = helper(path);
    python
        .args(["-I", "-S", "-W", "ignore", "-c", PYTHON])
        .current_dir("/")
        .stderr(Stdio::null());
    let mut child = python
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .ok()?;
    // Writing first cannot deadlock, because the checker reads all its input before it writes anything.
    let _ = child
        .stdin
        .take()?
        .write_all(&serde_json::to_vec(scripts).ok()?);

    let output = child.wait_with_output().ok()?.stdout;
    let rows = serde_json::Deserializer::from_slice(&output).into_iter::<(usize, usize, String)>();
    let fault = |(index, line, message)| {
        Some(SyntaxFault {
            script: scripts.get::<usize>(index)?,
            line,
            message,
        })
    };
    Some(rows.map_while(Result::ok).filter_map(fault).collect())
}
