//! The fields of `mode: command`.

use super::field::{Field, check_identifier};
use super::names::Names;
use super::{ScriptToCheck, arguments, interpreter};
use crate::domain::{CommandAction, EnvEntries, Mode, OutputFormat, Program, Severity, Template};
use crate::error::Error;
use crate::yaml::Node;

const DEFAULT_SHELL: [&str; 5] = ["bash", "-e", "-o", "pipefail", "-c"];

pub fn read(tool: &Field, names: &Names) -> Option<CommandAction> {
    let program = read_program(tool, names);
    let success_codes = tool.list_of("success_codes", |code| code.number(0..=255));
    let action = CommandAction {
        env: read_environment(tool, names),
        cwd: names.template_of(tool, "cwd"),
        stdin: names
            .with(CommandAction::WITHHELD_FILES)
            .template_of(tool, "stdin"),
        output: tool.word_of("output"),
        success_codes: if success_codes.is_empty() {
            vec![0]
        } else {
            success_codes
        },
        interactive: tool.boolean_of("interactive").unwrap_or(false),
        runs_on: super::runs_on::read(tool, names),
        program: program?,
    };
    let needs_streams = [
        ("stdin", action.stdin.is_some()),
        ("output", action.output == OutputFormat::Json),
        ("output_schema", true),
    ];
    for (key, needs_stream) in needs_streams {
        if action.interactive
            && needs_stream
            && let Some(field) = tool.get(key)
        {
            field.reject(
                Error::broken(format!("`{key}` cannot apply to an interactive command"))
                    .hint("remove one of the two"),
            );
        }
    }
    Some(action)
}

pub fn read_environment(parent: &Field, names: &Names) -> EnvEntries {
    let read = |name: &str, value: &Field| {
        if let Err(error) = check_identifier(name) {
            value.reject(error);
            return None;
        }
        if let Some(variable) = value
            .node
            .text()
            .and_then(|text| shell_variable_in(text, name))
        {
            let error = Error::broken(format!(
                "${variable} is not expanded here, and stays as it is"
            ));
            value.warn(error.hint(format!("write {{{{ env.{variable} }}}}")));
        }
        if *value.node == Node::Null {
            Some(Template::new(""))
        } else {
            names.template(value)
        }
    };
    parent
        .entries_of("env")
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), read(name, &value)?)))
        .collect()
}

/// Finds a `$NAME` in `text` that was surely meant to be expanded. Other names are ignored, since a password or a
/// prompt may hold a `$`.
fn shell_variable_in<'a>(text: &'a str, own_name: &str) -> Option<&'a str> {
    let name_at = |after: &'a str| {
        let after = after.strip_prefix('{').unwrap_or(after);
        after
            .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
            .next()
    };
    let is_meant =
        |name: &&str| *name == own_name || ["PATH", "HOME", "USER", "TMPDIR"].contains(name);
    text.split('$').skip(1).filter_map(name_at).find(is_meant)
}

fn read_program(tool: &Field, names: &Names) -> Option<Program> {
    match tool.get("script") {
        Some(script) => read_script_program(tool, &script, names),
        None => read_argv_program(tool, names),
    }
}

fn read_script_program(tool: &Field, script: &Field, names: &Names) -> Option<Program> {
    if let Some(command) = tool.get("command") {
        command.reject(
            Error::broken("a tool has `command` or `script`, not both")
                .hint("remove one of the two"),
        );
    }
    let shell = read_shell(tool, script, names);
    if shell == DEFAULT_SHELL {
        check_negations(script);
    }
    if shell
        .last()
        .is_some_and(|option| option.starts_with('-') && option.ends_with('c'))
    {
        note_script(script, &shell[0]);
    }
    arguments::check(script, tool, names);
    Some(Program::Script {
        shell,
        script: read_script(script, names)?,
    })
}

fn read_argv_program(tool: &Field, names: &Names) -> Option<Program> {
    if let Some(shell) = tool.get("shell") {
        shell.reject(
            Error::broken("`shell` applies only to a `script`")
                .hint("remove it, or write a `script`"),
        );
    }
    let field = tool.require("command", "[echo, hello]")?;
    if field
        .node
        .text()
        .is_some_and(|line| line.trim().contains(char::is_whitespace))
        || *field.node == Node::List(Vec::new())
    {
        let hint = "write a list such as [echo, hello], or use `script` for a line of shell";
        return field.report(Err(Error::broken(
            "expected the program and its arguments as a list",
        )
        .hint(hint)));
    }

    // Every item is read before the first error ends this, so that all are reported.
    let items = field.items();
    let templates: Vec<Option<Template>> = items.iter().map(|item| names.template(item)).collect();
    let command: Vec<Template> = templates.into_iter().collect::<Option<_>>()?;
    for item in &items {
        arguments::check(item, tool, names);
    }
    if command.len() > 2 && command[1].source() == "-c" && command[2].is_plain() {
        note_script(&items[2], command[0].source());
    }
    check_templates_in_code(&command, &items);
    Some(Program::Argv { command })
}

/// Reports a template in an argument that a shell or an interpreter runs as code. `items` are the fields of `command`.
fn check_templates_in_code(command: &[Template], items: &[Field]) {
    for index in
        interpreter::shell_text_positions(command).filter(|index| !command[*index].is_plain())
    {
        let error = Error::broken(
            "a template in the text after a shell's -c would let a value run as code",
        );
        items[index].fail(error.hint(
            "use `script` and read \"$ARG_NAME\", or pass the value as a later argument and read \"$1\"",
        ));
    }
    for (index, program) in interpreter::code_positions(command) {
        // A value that is the whole program is meant to be code.
        if !command[index].is_plain() && !command[index].is_one_expression() {
            let error = Error::broken(format!(
                "a template in the code that {program} is given lets a value run as code"
            ));
            items[index].warn(error.hint(
                "read the variable ARG_NAME in the code, or pass the value as a later argument",
            ));
        }
    }
}

/// Reads one of a tool's `preconditions` or `up_to_date`.
pub fn read_shell_test(field: &Field, tool: &Field, names: &Names) -> Option<String> {
    note_script(field, DEFAULT_SHELL[0]);
    arguments::check(field, tool, names);
    field.text()
}

fn note_script(field: &Field, program: &str) {
    if let Some(text) = field.node.text() {
        field.notes().scripts.push(ScriptToCheck {
            program: program.into(),
            text: text.into(),
            place: field.place.clone(),
        });
    }
}

/// Reads a workflow's `shell`, which its inline steps inherit. A command's `shell` is for its own script alone.
pub fn read_shared_shell(tool: &Field, mode: Option<Mode>) -> Option<Vec<String>> {
    if mode != Some(Mode::Steps) {
        return None;
    }
    Some(read_shell_field(&tool.get("shell")?, true))
}

fn read_shell(tool: &Field, script: &Field, names: &Names) -> Vec<String> {
    let text = script.node.text().unwrap_or_default();
    if let Some(field) = tool.get("shell") {
        return read_shell_field(&field, text.trim().contains(char::is_whitespace));
    }
    match names.shell() {
        Some(shared) if !text.starts_with("#!") => shared.to_vec(),
        _ => read_shebang(script).unwrap_or_else(default_shell),
    }
}

fn default_shell() -> Vec<String> {
    DEFAULT_SHELL.map(str::to_owned).into()
}

/// `is_for_code` is false where the script may be the name of a file.
fn read_shell_field(field: &Field, is_for_code: bool) -> Vec<String> {
    let mut shell: Vec<String> = match field.node.text() {
        Some(line) => line.split_whitespace().map(str::to_owned).collect(),
        None => field.items().iter().filter_map(Field::text).collect(),
    };
    match shell.as_slice() {
        [] => shell = default_shell(),
        [program] if program == "bash" => shell = default_shell(),
        // The script is the last argument, which a bare program would take for a file's name.
        [program] => shell.extend(interpreter::default_option(program).map(str::to_owned)),
        [program, ..] => {
            if is_for_code
                && takes_a_file(&shell)
                && let Some(option) = interpreter::code_option(program)
            {
                let error = Error::broken(format!(
                    "{program} would take the script for the name of a file"
                ));
                field.warn(error.hint(format!("put {option} last in `shell`")));
            }
        }
    }
    shell
}

/// Whether `shell` has only options, and none of them makes the next argument code.
fn takes_a_file(shell: &[String]) -> bool {
    let argv: Vec<Template> = shell
        .iter()
        .map(String::as_str)
        .chain(["script"])
        .map(Template::new)
        .collect();
    shell[1..]
        .iter()
        .all(|word| word.starts_with('-') || word == "pipefail")
        && interpreter::shell_text_positions(&argv).next().is_none()
        && interpreter::code_positions(&argv).is_empty()
}

/// The interpreter on a `#!` line. A script for sh or bash gets the default, which stops at a failure.
fn read_shebang(script: &Field) -> Option<Vec<String>> {
    let line = script.node.text()?.strip_prefix("#!")?.lines().next()?;
    let mut words: Vec<&str> = line.split_whitespace().collect();
    if interpreter::name_of(words.first()?) == "env" {
        words.drain(..if words.get(1) == Some(&"-S") { 2 } else { 1 });
    }
    let program = *words
        .first()
        .filter(|program| !matches!(interpreter::name_of(program), "sh" | "bash"))?;
    words.extend(interpreter::default_option(program));
    if interpreter::takes_shebang(program) {
        return Some(words.into_iter().map(str::to_owned).collect());
    }
    let error = Error::broken(format!("bash runs this script, not {program}"));
    script.warn(error.hint(format!(
        "say in `shell` what takes its text, such as `shell: [{}]`",
        words.join(", ")
    )));
    None
}

fn read_script(field: &Field, names: &Names) -> Option<String> {
    let script = field.text()?;
    let mentioned = script.match_indices("{{").find_map(|(offset, _)| {
        let name = script[offset + 2..].split_once("}}")?.0.trim();
        (names.declares(name) || names.provides(name)).then_some((offset, name))
    });
    if let Some((offset, name)) = mentioned {
        let error = Error::broken(format!(
            "a script is never templated, so `{{{{ {name} }}}}` stays as it is"
        ));
        let hint = match name.strip_prefix("env.").or(name.strip_prefix("secrets.")) {
            Some(variable) => format!("write \"${variable}\""),
            None if names.declares(name) || name == "item" => {
                format!("write \"$ARG_{}\"", name.to_uppercase())
            }
            None => format!("add `env: {{VALUE: \"{{{{ {name} }}}}\"}}`, and write \"$VALUE\""),
        };
        field.note(
            field.place.inside(offset),
            Severity::Warning,
            error.hint(hint),
        );
    }
    Some(script)
}

/// Warns of a line that starts with `!`. Where each line has a shell of its own, as in make and just, `! command`
/// stops the script on failure. Under `bash -e` it does not. An indented line is let through, since it may end a
/// function and so be its result.
fn check_negations(field: &Field) {
    let script = field.node.text().unwrap_or_default();
    if script.contains("<<") {
        return;
    }
    let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let lines: Vec<&str> = script.lines().filter(is_code).map(str::trim_end).collect();
    let goes_on = |line: &str| line.ends_with(['\\', '&', '|']);
    for (index, pair) in lines.windows(2).enumerate() {
        let line = pair[0];
        let next = pair[1];
        let is_tested = ["||", "&&", ";"].iter().any(|mark| line.contains(mark))
            || next.contains("$?")
            || next == "}";
        let is_part = goes_on(line) || (index > 0 && goes_on(lines[index - 1]));
        if line.starts_with("! ") && !is_tested && !is_part {
            let error = Error::broken(
                "bash goes on after a line that starts with `!`, whatever its result",
            );
            let place = field.place.inside(script.find(line).unwrap_or(0));
            field.note(
                place,
                Severity::Warning,
                error.hint("to stop there, end the line with `|| exit 1`"),
            );
        }
    }
}
