//! How well-known programs are given code on their command line.

use crate::domain::Template;

const SHELLS: &[&str] = &[
    "sh", "bash", "dash", "zsh", "ksh", "mksh", "ash", "fish", "csh", "tcsh",
];

pub struct Interpreter {
    /// The program's names, without the version that `python3.12` has.
    names: &'static [&'static str],
    /// The options that take code, the usual one first. With none, the code is the first operand.
    code_options: &'static [&'static str],
    /// Other options that take the next argument.
    value_options: &'static [&'static str],
    /// How many operands may come before the code. After that, options belong to something else.
    operands: usize,
}

const fn interpreter(
    names: &'static [&'static str],
    code_options: &'static [&'static str],
    value_options: &'static [&'static str],
    operands: usize,
) -> Interpreter {
    Interpreter {
        names,
        code_options,
        value_options,
        operands,
    }
}

const INTERPRETERS: &[Interpreter] = &[
    interpreter(&["python", "pypy"], &["-c"], &["-X", "-W"], 0),
    interpreter(&["perl"], &["-e", "-E"], &["-I"], 0),
    interpreter(&["ruby"], &["-e"], &["-I", "-r", "-C"], 0),
    interpreter(
        &["node", "nodejs", "bun"],
        &["-e", "-p", "--eval", "--print"],
        &["-r", "--require", "--import"],
        0,
    ),
    interpreter(&["php"], &["-r"], &["-d", "-c"], 0),
    interpreter(
        &["lua", "luajit", "Rscript", "julia", "osascript"],
        &["-e"],
        &["-l"],
        0,
    ),
    interpreter(&["pwsh"], &["-c", "-Command"], &[], 0),
    interpreter(&["awk", "gawk", "mawk"], &[], &["-F", "-v"], 0),
    interpreter(
        &["flock"],
        &["-c", "--command"],
        &["-w", "--wait", "--timeout", "-E"],
        1,
    ),
    interpreter(
        &["su", "runuser", "script"],
        &["-c", "--command"],
        &["-s", "-g", "-G"],
        1,
    ),
    interpreter(
        &["psql"],
        &["-c", "--command"],
        &["-h", "-p", "-U", "-d", "-v"],
        1,
    ),
    interpreter(
        &["mysql", "mariadb"],
        &["-e", "--execute"],
        &["-h", "-P", "-u", "-D"],
        1,
    ),
];

/// The interpreters that ignore a `#!` line in code from their command line.
const TAKE_SHEBANG: &[&str] = &["python", "pypy", "perl", "ruby", "node", "nodejs"];

/// A program's name, without its folder and its version.
pub fn name_of(program: &str) -> &str {
    let file = program.rsplit('/').next().unwrap_or(program);
    file.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.')
}

pub fn takes_shebang(program: &str) -> bool {
    TAKE_SHEBANG.contains(&name_of(program))
}

/// The option that must come before a script's text, where the program is known to have one.
pub fn code_option(program: &str) -> Option<&'static str> {
    match find(program) {
        Some(interpreter) => interpreter.code_options.first().copied(),
        None => SHELLS.contains(&name_of(program)).then_some("-c"),
    }
}

/// What to put after a lone program so that the next argument is code.
pub fn default_option(program: &str) -> Option<&'static str> {
    match find(program) {
        Some(interpreter) => interpreter.code_options.first().copied(),
        None => Some("-c"),
    }
}

fn find(program: &str) -> Option<&'static Interpreter> {
    INTERPRETERS
        .iter()
        .find(|interpreter| interpreter.names.contains(&name_of(program)))
}

/// The arguments that a program other than a shell would run as code, each with that program.
pub fn code_positions(argv: &[Template]) -> Vec<(usize, &str)> {
    let mut positions = Vec::new();
    for (start, program) in argv.iter().map(Template::source).enumerate() {
        if let Some(interpreter) = find(program) {
            for index in interpreter.code_in(&argv[start + 1..]) {
                positions.push((start + 1 + index, name_of(program)));
            }
        }
    }
    positions
}

impl Interpreter {
    fn code_in(&self, arguments: &[Template]) -> Vec<usize> {
        let mut positions = Vec::new();
        let mut operands = 0;
        let mut arguments = arguments.iter().map(Template::source).enumerate();
        while let Some((index, text)) = arguments.next() {
            if self.code_options.iter().any(|option| ends_in(text, option)) {
                positions.extend(arguments.next().map(|(index, _)| index));
            } else if self
                .code_options
                .iter()
                .any(|option| text.starts_with(option))
            {
                positions.push(index);
            } else if self.value_options.contains(&text) {
                arguments.next();
            } else if self.code_options.is_empty() && text.starts_with("-f") {
                break;
            } else if !text.starts_with('-') || text == "-" {
                if self.code_options.is_empty() {
                    positions.push(index);
                }
                operands += 1;
                if operands > self.operands {
                    break;
                }
            }
        }
        positions
    }
}

/// Whether an argument is this option, alone or last in a cluster such as `-lne`.
fn ends_in(argument: &str, option: &str) -> bool {
    let is_cluster = |letters: &str| {
        letters.len() <= 5 && letters.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    argument == option
        || (option.len() == 2
            && argument.strip_prefix('-').is_some_and(is_cluster)
            && argument.ends_with(&option[1..]))
}

/// Which arguments a shell would run as code: the first operand after an option such as `-c` or `-ec`.
pub fn shell_text_positions(argv: &[Template]) -> impl Iterator<Item = usize> {
    let is_shell = |index: &usize| {
        argv[*index]
            .source()
            .rsplit('/')
            .next()
            .is_some_and(|name| SHELLS.contains(&name))
    };
    (0..argv.len()).filter(is_shell).filter_map(|shell| {
        let mut takes_text = false;
        let mut is_option_value = false;
        for (index, argument) in argv.iter().enumerate().skip(shell + 1) {
            let text = argument.source();
            if std::mem::take(&mut is_option_value) {
                continue;
            }
            if !text.starts_with(['-', '+']) || !argument.is_plain() {
                return (takes_text || text.starts_with('-')).then_some(index);
            }
            let is_short = !text.starts_with("--");
            takes_text |= (is_short && text.contains('c')) || text == "--command";
            is_option_value = (is_short && text.ends_with(['o', 'O']))
                || matches!(text, "--rcfile" | "--init-file");
        }
        None
    })
}
