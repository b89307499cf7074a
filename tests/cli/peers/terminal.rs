//! Real programs that need a terminal, each as a tool of its own, as a step and as a dependency.

use std::path::Path;

use crate::support::pty::{CTRL_Z, PROMPT, Pty};
use crate::support::{Output, Scratch, binary};

const CALLERS: [&str; 3] = ["alone", "as-step", "as-dependency"];

fn workspace(script: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch
        .tool("alone", &format!("script: {script}"))
        .tool("as-step", "steps: [{script: 'true'}, alone]")
        .tool("as-dependency", "deps: [alone]\nscript: 'true'");
    scratch
}

fn log_of(scratch: &Scratch) -> String {
    let output = scratch.run(&["runs", "logs", "alone"]).success();
    output.stdout + &output.stderr
}

#[test]
fn cargo_shows_its_colours_and_the_log_has_none() {
    let cargo = Path::new(env!("CARGO"));
    let mut scratch = workspace(&format!("{} check --offline", cargo.display()));
    scratch
        .set("RUSTC", cargo.with_file_name("rustc").display())
        .write("Cargo.toml", "[package]\nname = 'demo'\nedition = '2021'")
        .write("src/lib.rs", "fn unused() {}");
    for tool in CALLERS {
        let mut command = scratch.program("env");
        command.args(["-u", "NO_COLOR"]).arg(binary()).arg(tool);
        let screen = Pty::start(&command).expect("Finished").exits(0).screen();
        assert!(screen.contains("m    Finished\x1b["), "{screen:?}");
        let log = log_of(&scratch);
        assert!(log.contains("warning: function `unused`"), "{log:?}");
        assert!(!log.contains('\x1b'), "{log:?}");
    }
}

#[test]
fn less_takes_single_keys_and_leaves_the_terminal_as_it_was() {
    for script in ["less long", "cat long | less"] {
        let scratch = workspace(script);
        let text: String = (1..=500).map(|line| format!("line-{line}.\n")).collect();
        scratch.write("long", text);
        for tool in CALLERS {
            let mut terminal = scratch.in_terminal(&[tool]);
            terminal.expect("line-39.").send(" ").expect("line-78.");
            terminal.send("G").expect("line-500.").send("q").exits(0);
            assert!(terminal.echoes(), "{script} {tool}");
        }
    }
}

#[test]
fn less_can_be_suspended_and_resumed() {
    let scratch = workspace("less long");
    let text: String = (1..=500).map(|line| format!("line-{line}.\n")).collect();
    let mut shell = scratch.write("long", text).terminal_shell();
    shell.send("tools as-step\n").expect("line-39.");
    shell.send(" ").expect("line-78.").send(CTRL_Z);
    // The program leaves the alternate screen before the shell writes.
    shell.expect("\x1b[?1049l").expect("Stopped").expect(PROMPT);
    assert!(shell.echoes());
    shell.send("fg\n").expect("line-78.");
    shell.send("G").expect("line-500.").send("q").expect(PROMPT);
    assert_eq!(scratch.runs()[0]["status"], "completed");
}

#[test]
fn a_debuggers_prompt_can_be_used() {
    let scratch = workspace("python3 bug.py");
    scratch.write("bug.py", "n = 6\nbreakpoint()\nprint('then', n)\n");
    for tool in CALLERS {
        let mut terminal = scratch.in_terminal(&[tool]);
        terminal.expect("(Pdb) ").send("p n * 7\n").expect("42");
        terminal.expect("(Pdb) ").send("c\n").expect("then 6");
        terminal.exits(0);
    }
}

#[test]
fn a_curses_program_gets_keys_without_enter() {
    let scratch = workspace("python3 menu.py");
    scratch.write(
        "menu.py",
        "import curses\ndef ask(screen):\n    screen.addstr('choose')\n    return screen.getkey()\nprint('chose', curses.wrapper(ask))\n",
    );
    for tool in CALLERS {
        let mut terminal = scratch.in_terminal(&[tool]);
        terminal.expect("choose").send("x").expect("chose x");
        assert!(terminal.exits(0).echoes());
    }
}

#[test]
fn a_passphrase_for_ssh_is_neither_shown_nor_logged() {
    let scratch = workspace("ssh-keygen -y -f key");
    let make = [
        "-q",
        "-t",
        "ed25519",
        "-a",
        "1",
        "-N",
        "open sesame",
        "-f",
        "key",
    ];
    Output::of(scratch.program("ssh-keygen").args(make)).success();
    for tool in CALLERS {
        let mut terminal = scratch.in_terminal(&[tool]);
        terminal.expect("passphrase").send("open sesame\n");
        let screen = terminal.expect("ssh-ed25519").exits(0).screen();
        let log = log_of(&scratch);
        assert!(log.contains("ssh-ed25519"));
        assert!(!screen.contains("sesame") && !log.contains("sesame"));
    }
}
