//! Has an interpreter parse scripts without running them. Starting it costs far more than one script does, so
//! it is given many at a time.

use crate::surroundings::Surroundings;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::launch::{find_program, helper};

/// Below what one argument may hold.
const BATCH_BYTES: usize = 100_000;
/// Finding each costs several starts.
const MOST_FAULTS: usize = 25;

/// Each script is a loop's condition, which a stray `fi`, `done` or `}` cannot close.
const BEFORE: &str = "until :\n";
/// It ends in three comments. To a shell that is still inside a quote of the script, one of them is an error.
const AFTER: &str = "\n\ndo :; done\n#' ;; ;;\n#\" ;; ;;\n#` ;; ;;\n";

const PYTHON: &str = "
import ast, json, sys
for index, text in enumerate(json.load(sys.stdin)):
    try: ast.parse(text)
    except SyntaxError as error: print(json.dumps([index, error.lineno or 1, error.msg]))
    except (ValueError, RecursionError, MemoryError): pass
";

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parser<'a> {
    program: &'a str,
    language: Language,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Language {
    Shell,
    /// bash's further patterns, which a script turns on only as it runs.
    ExtendedBash,
    Python,
}

pub struct Fault<'a> {
    pub script: &'a str,
    /// Counted from 1.
    pub line: usize,
    pub message: String,
}

impl<'a> Parser<'a> {
    /// Only for the system's own programs: the files may be anybody's, and must not choose what is started.
    pub fn of(program: &'a str, script: &str) -> Option<Self> {
        let mut folders = ["/bin/", "/usr/bin/", "/usr/local/bin/"].iter();
        let language = match folders
            .find_map(|folder| program.strip_prefix(folder))
            .unwrap_or(program)
        {
            "bash" if script.contains("extglob") => Language::ExtendedBash,
            "bash" | "sh" | "dash" => Language::Shell,
            "python3" => Language::Python,
            _ => return None,
        };
        (script.len() < BATCH_BYTES && !script.contains('\0')).then_some(Self { program, language })
    }

    /// None where the program is missing, or cannot be started.
    pub fn faults<'s>(&self, scripts: &[&'s str], surroundings: &Surroundings) -> Vec<Fault<'s>> {
        let Some(path) =
            &find_program(self.program, surroundings).filter(|path| path.is_absolute())
        else {
            return Vec::new();
        };
        if self.language == Language::Python {
            return python_faults(path, scripts).unwrap_or_default();
        }
        let share = |scripts: &[&'s str]| {
            let mut faults = Vec::new();
            batches(scripts)
                .into_iter()
                .for_each(|batch| self.search(path, batch, &mut faults));
            faults
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            let start = |scripts| {
                std::thread::Builder::new()
                    .spawn_scoped(scope, move || share(scripts))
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

    /// Halves a batch that does not parse. Only what the shell says of a script by itself is reported.
    fn search<'s>(&self, path: &Path, scripts: &[&'s str], faults: &mut Vec<Fault<'s>>) {
        if faults.len() >= MOST_FAULTS {
            return;
        }
        if let [script] = scripts {
            faults.extend(
                self.complaint(path, script)
                    .and_then(|said| shell_fault(script, &said)),
            );
            return;
        }
        let joined: String = scripts
            .iter()
            .flat_map(|script| [BEFORE, script, AFTER])
            .collect();
        if self.complaint(path, &joined).is_some() {
            let (first, second) = scripts.split_at(scripts.len() / 2);
            self.search(path, first, faults);
            self.search(path, second, faults);
        }
    }

    fn complaint(&self, path: &Path, text: &str) -> Option<String> {
        let mut shell = bare(path);
        if self.language == Language::ExtendedBash {
            shell.args(["-O", "extglob"]);
        }
        // After `--` a script that starts like an option stays a script.
        let output = shell
            .args(["-n", "-c", "--", text, "script"])
            .stdin(Stdio::null())
            .output()
            .ok()?;
        Some(String::from_utf8_lossy(&output.stderr).into_owned()).filter(|said| !said.is_empty())
    }
}

/// With no variable that could name a file to read first.
fn bare(path: &Path) -> Command {
    let mut command = helper(path);
    command.env_clear().current_dir("/");
    command
}

fn batches<'a, 's>(scripts: &'a [&'s str]) -> Vec<&'a [&'s str]> {
    let mut bytes = 0;
    let batches = scripts.chunk_by(move |last, next| {
        bytes += last.len() + BEFORE.len() + AFTER.len();
        let fits = bytes + next.len() < BATCH_BYTES && !may_read_on(last);
        bytes = if fits { bytes } else { 0 };
        fits
    });
    batches.collect()
}

/// A here-document without its end would take in the scripts after it, up to one that has that word.
fn may_read_on(script: &str) -> bool {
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

/// bash says `script: -c: line 3: …`, and dash `script: 3: …`.
fn shell_fault<'s>(script: &'s str, said: &str) -> Option<Fault<'s>> {
    let said = said.lines().next()?.strip_prefix("script: ")?;
    let (line, message) = said
        .trim_start_matches("-c: ")
        .trim_start_matches("line ")
        .split_once(": ")?;
    Some(Fault {
        script,
        line: line.parse().ok()?,
        message: message.trim_start_matches("warning: ").into(),
    })
}

fn python_faults<'s>(path: &Path, scripts: &[&'s str]) -> Option<Vec<Fault<'s>>> {
    // A version manager's stand-in needs the environment, which `-I` has Python itself ignore.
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
    // It reads everything before it writes anything.
    let _ = child
        .stdin
        .take()?
        .write_all(&serde_json::to_vec(scripts).ok()?);
    let output = child.wait_with_output().ok()?.stdout;
    let rows = serde_json::Deserializer::from_slice(&output).into_iter::<(usize, usize, String)>();
    let fault = |(index, line, message)| {
        Some(Fault {
            script: scripts.get::<usize>(index)?,
            line,
            message,
        })
    };
    Some(rows.map_while(Result::ok).filter_map(fault).collect())
}
