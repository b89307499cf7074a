//! Tab in real interactive shells: each line is typed in part, completed, and then run.

use crate::completion::workspace;
use crate::support::pty::Pty;

fn completes_in(shell: &[&str], load: &str) {
    let scratch = workspace();
    let mut terminal = Pty::start(
        scratch
            .program(shell[0])
            .args(&shell[1..])
            .env("TERM", "vt100"),
    );
    terminal
        .send(&format!("{load}; echo load''ed\n"))
        .expect("loaded");
    terminal.send("tools ru\t").expect("runs").send("\x15");
    assert!(!scratch.exists(".tools"));
    terminal
        .send("tools run pa\t--wall-c\tse\t--date yes\t\n")
        .expect("painted sea green 2026-03-24");
    terminal
        .send("tools disable nig\t\n")
        .expect("the trigger nightly is now disabled");
}

#[test]
#[ignore = "needs bash with readline"]
fn bash() {
    completes_in(
        &["bash", "--norc", "-i"],
        "bind 'set show-all-if-ambiguous on'; source <(tools completions bash)",
    );
}

#[test]
#[ignore = "needs zsh"]
fn zsh() {
    completes_in(
        &["zsh", "-f", "-i"],
        "setopt nolistambiguous; autoload compinit; compinit -u -D; source <(tools completions zsh)",
    );
}

#[test]
#[ignore = "needs zsh"]
fn zsh_from_fpath() {
    let load = "setopt nolistambiguous; tools completions zsh > ~/_tools; fpath=(~ $fpath); autoload compinit; compinit -u -D";
    completes_in(&["zsh", "-f", "-i"], load);
}

#[test]
#[ignore = "needs fish"]
fn fish() {
    completes_in(
        &["fish", "--no-config", "-i"],
        "tools completions fish | source",
    );
}
