//! Reads the fields that say what happens before and after a tool's own work, such as `deps`, `lock` and `finally`.

use super::field::Field;
use super::names::Names;
use super::{command, fields, step};
use crate::domain::{
    Flow, Lock, Mode, Otherwise, Precondition, Span, Step, StepList, Template, Tool, glob,
};
use crate::error::Error;

/// Reads a tool's flow. `bare` are the names in reach before any step has run, and `names` those after the `context`.
pub fn read(tool: &Field, bare: &Names, names: &Names, steps: &[Step]) -> Flow {
    let ids: Vec<String> = steps
        .iter()
        .filter(|step| step.glob().is_none())
        .map(|step| step.id.clone())
        .collect();
    let ended = names.unless_parameter("outcome", vec!["status".to_owned(), "error".to_owned()]);
    let ended = if ids.is_empty() {
        ended
    } else {
        ended.with_members("steps", ids.clone())
    };
    Flow {
        deps: step::read_list(tool, StepList::Deps, bare, &[]).0,
        finally: step::read_list(tool, StepList::Finally, &ended, &ids).0,
        lock: tool.get("lock").and_then(|field| read_lock(&field, bare)),
        sources: tool.list_of("sources", |pattern| read_glob(pattern, names)),
        generates: tool.list_of("generates", |pattern| read_glob(pattern, names)),
        up_to_date: tool.list_of("up_to_date", |test| {
            command::read_shell_test(test, tool, names)
        }),
        preconditions: tool.list_of("preconditions", |field| {
            read_precondition(field, tool, names)
        }),
        kill_grace: tool.parsed_of("kill_grace"),
        globs: Vec::new(),
    }
}

/// Refuses an `env`, `cwd` or `runs_on` that nothing would use. Call it before these are passed down to the inline
/// steps.
pub fn check_cwd_and_env(root: &Field, tool: &Tool) {
    let flow = &tool.flow;
    let mut inheriting_lists = tool
        .step_lists()
        .into_iter()
        .filter(|(list, _)| matches!(list, StepList::Steps | StepList::Finally));
    let has_command = tool.mode() != Mode::Steps
        || flow.has_shell_tests()
        || inheriting_lists.any(|(_, steps)| steps.iter().any(|step| step.inline().is_some()));
    for (key, is_used) in [
        ("env", has_command),
        ("cwd", has_command || flow.has_files()),
        ("runs_on", has_command),
    ] {
        if !is_used && let Some(field) = root.get(key) {
            let error = format!(
                "`{key}` applies only to steps with a `script` or a `command`, and there is none"
            );
            field.reject(Error::broken(error).hint("put it in the tools that are called"));
        }
    }
    // After a failed `context` the folder would come out empty, and the clean-up would run in the workspace.
    let is_context = |name: &String| name.split('.').next() == Some("context");
    let reads_context =
        |cwd: &Template| cwd.names().is_ok_and(|names| names.iter().any(is_context));
    let inherits = |step: &Step| {
        step.inline()
            .is_some_and(|inline| inline.command.cwd.is_none())
    };
    if !tool.context.is_empty()
        && tool.cwd().is_some_and(reads_context)
        && flow.finally.iter().any(inherits)
        && let Some(finally) = root.get("finally")
    {
        let error = Error::broken(
            "it runs also when the `context` has failed, so it cannot share a `cwd` that reads that",
        );
        finally.fail(error.hint("give each of its commands a `cwd`"));
    }
}

fn read_lock(field: &Field, names: &Names) -> Option<Lock> {
    let name = field.short_for("name", fields::LOCK, "deploy")?;
    let otherwise = field.word_of("otherwise");
    if otherwise == Otherwise::Fail && field.has("otherwise") && !field.has("wait") {
        field.fail(
            Error::broken("it would wait for ever, and never fail")
                .hint("add `wait: 0s`, or a longer time"),
        );
    }
    let mut wait = field.parsed_of("wait");
    if wait.is_none() && otherwise == Otherwise::Skip {
        wait = Some(Span::seconds(0));
    }
    Some(Lock {
        name: names.template(&name)?,
        wait,
        otherwise,
    })
}

fn read_precondition(field: &Field, tool: &Field, names: &Names) -> Option<Precondition> {
    let script = field.short_for("script", fields::PRECONDITION, "test -f .env")?;
    Some(Precondition {
        message: field.text_of("message"),
        script: command::read_shell_test(&script, tool, names)?,
    })
}

fn read_glob(field: &Field, names: &Names) -> Option<Template> {
    let pattern = names.template(field)?;
    if let Err(error) = glob::check(pattern.source().trim_start_matches('!'))
        && pattern.is_plain()
    {
        field.fail(error.hint("write a pattern such as src/**/*.rs"));
    }
    Some(pattern)
}
