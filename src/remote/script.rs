//! The scripts that the shell at the site runs.
//!
//! The shell's arguments are always the same few words, which any login shell passes on. It reads one line of script from
//! standard input, and leaves the rest to the command. So no value is in an argument list or on a disk.

use super::marks::Marks;
use super::{RemoteJob, words};
use crate::domain::RunId;
use crate::error::{Error, Result};
use crate::process::TAG_VARIABLE;

/// `read` takes one byte at a time, so it takes none of the command's input.
const READ_AND_RUN: &str = r#"IFS= read -r tools_line && eval "$tools_line""#;

/// Exits unless `$1` is a program, so that a missing one is reported before the start mark.
const FIND_PROGRAM: &str = r#"case $1 in */*) [ -f "$1" ] && [ -x "$1" ];; *) command -v -- "$1" >/dev/null;; esac || { echo "there is no program $1" >&2; exit 1; }"#;

/// Ends the processes that bear `$tag`: with TERM, and after `$grace` tenths of a second with KILL.
///
/// A process may have cleared its environment, so the groups that the tagged ones lead are ended too, also once their
/// leaders have gone. None gets a signal twice. The brackets keep `grep` from finding itself.
///
/// macOS hides the environment of its own programs from `ps`. The run's shell is still found, by the tag in its arguments,
/// and the command with it, by its group. Only such a program that has left the group is missed.
const END: &str = r#"
if [ -r /proc/self/environ ] && command -v grep >/dev/null; then
    tagged() {
        for file in $(grep -l "[T]${tag#T}" /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null); do
            file=${file#/proc/}; echo "${file%/*}";
        done;
    };
    group_of() { read -r stat <"/proc/$1/stat" && set -- ${stat##*\) } && echo "$3"; };
elif ps -p $$ >/dev/null 2>&1; then
    tagged() {
        ps axeww -o pid= -o command= | while read -r pid rest; do case $rest in *"$tag"*) echo "$pid";; esac; done;
    };
    group_of() { echo $(ps -o pgid= -p "$1"); };
else
    echo "it has no way to list its processes" >&2; exit 1;
fi;
groups=" ";
for pid in $(tagged); do
    case $groups in *" $pid "*) continue;; esac;
    if [ "$pid" -gt 1 ] && kill -0 -"$pid" 2>/dev/null; then groups="$groups$pid "; fi;
done;
send() {
    sent=" ";
    for pid in $(tagged); do
        case $groups in *" $(group_of "$pid") "*) continue;; esac;
        case $sent in *" $pid "*) continue;; esac;
        kill -"$1" "$pid"; sent="$sent$pid ";
    done;
    for group in $groups; do kill -"$1" -"$group"; done;
} 2>/dev/null;
any_left() {
    for group in $groups; do kill -0 -"$group" 2>/dev/null && return; done;
    [ -n "$(tagged)" ];
};
send TERM;
while [ "$grace" -gt 0 ] && any_left; do sleep 0.1; grace=$((grace - 1)); done;
tries=30;
while send KILL; [ -n "$(tagged)" ]; do
    [ "$tries" -gt 0 ] || { echo "these processes remain:" $(tagged) >&2; exit 1; };
    sleep 0.1; tries=$((tries - 1));
done
"#;

/// A command as the site is to run it.
pub struct RemoteCommand<'a> {
    pub argv: &'a [String],
    pub folder: &'a str,
    /// Changes to the environment, applied in order. `None` removes the variable.
    pub environment: &'a [(String, Option<String>)],
}

/// Returns the arguments of `sh`. The last is its `$0`, by which `END` finds the shell of a run.
pub fn arguments(run_id: Option<RunId>) -> Vec<String> {
    let name = run_id.map_or("tools".into(), tag);
    words(["-c", READ_AND_RUN, &name])
}

fn tag(run_id: RunId) -> String {
    format!("{TAG_VARIABLE}={run_id}")
}

/// Returns the script that runs a command. It exits with 0 whatever the command does, so any other code is the client's own.
pub fn to_run(
    job: &RemoteJob,
    command: &RemoteCommand,
    marks: &Marks,
    id_variable: Option<&str>,
) -> Result<String> {
    // The script must be one line, so `quote` writes each newline as `$tools_nl`.
    let mut steps = vec![r"tools_nl=$(printf '\n.'); tools_nl=${tools_nl%.}".to_owned()];
    steps.push(format!(
        "tools_id=${{{}-}}",
        id_variable.unwrap_or("tools_none")
    ));
    steps.push(format!("cd {} || exit", quote(command.folder)?));
    let argv: Vec<String> = command
        .argv
        .iter()
        .map(|argument| quote(argument))
        .collect::<Result<_>>()?;
    steps.push(format!("set -- {}", argv.join(" ")));

    for (name, value) in command.environment {
        let name = quote(name)?;
        steps.push(match value {
            Some(value) => format!("export {name}={}", quote(value)?),
            None => format!("unset {name}"),
        });
    }
    steps.push(format!("export {}", tag(job.run_id)));
    steps.push(FIND_PROGRAM.into());

    let started = marks.command_to_print("start", "$tools_id");
    let exited = marks.command_to_print("exit", "$tools_code");
    // The shell outlives TERM, so that the client stays while the command cleans up.
    steps.push("trap : TERM".into());
    steps.push(format!(
        r#"{started}; {started} >&2; (exec "$@"); tools_code=$?; {exited} >&2; {exited}; exit 0"#
    ));
    Ok(steps.join("; ") + "\n")
}

/// Returns the script that ends a job. It exits with 0 once none of the job's processes is left.
pub fn to_end(job: &RemoteJob) -> String {
    let tenths = job.grace.as_millis().div_ceil(100);
    let script = END.replace('\n', " ");
    format!("tag={}; grace={tenths}; {script}\n", tag(job.run_id))
}

/// Quotes `text` as one shell word, with no newline in it.
fn quote(text: &str) -> Result<String> {
    if text.contains('\0') {
        let error = Error::failed("an argument or variable contains a NUL character");
        return Err(error.hint("pass it through `stdin`"));
    }
    let text = text
        .replace('\'', r"'\''")
        .replace('\n', r#"'"$tools_nl"'"#);
    Ok(format!("'{text}'"))
}
