//! Triggers that watch files.

use crate::support::{Running, Scratch};

fn watching(more: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.tool(
        "take",
        "scope_keys: [path, name]\nscript: echo \"$ARG_NAME $(cat \"$ARG_PATH\")\" >> log",
    );
    scratch.trigger(
        "inbox",
        &format!("watch: inbox/*.txt\ninvokes: take\n{more}"),
    );
    scratch
}

#[test]
fn new_and_changed_files_fire_once_and_old_ones_do_not() {
    let scratch = watching("");
    scratch
        .write("inbox/old.txt", "old")
        .run(&["tick"])
        .prints("");
    scratch
        .write("inbox/it's new.txt", "one")
        .write("inbox/other.md", "")
        .write("inbox/.part.txt", "");
    let ticks: Vec<_> = (0..3).map(|_| scratch.start(&["tick"])).collect();
    ticks
        .into_iter()
        .for_each(|tick| drop(tick.wait().prints("")));
    scratch
        .write("inbox/old.txt", "edited")
        .run(&["tick"])
        .prints("");
    std::fs::rename(scratch.path("inbox"), scratch.path("unmounted")).unwrap();
    scratch.run(&["tick"]).prints("");
    std::fs::rename(scratch.path("unmounted"), scratch.path("inbox")).unwrap();
    scratch.run(&["tick"]).prints("");
    assert_eq!(scratch.log_lines(), ["it's new.txt one", "old.txt edited"]);
}

#[test]
fn a_file_fires_only_when_it_has_stopped_changing() {
    let scratch = watching("event: file.created");
    scratch.run(&["tick"]).prints("");
    scratch.write("inbox/a.txt", "");
    let script =
        "until [ -e go ]; do echo part > inbox/a.txt; sleep 0.05; done; echo whole > inbox/a.txt";
    let writer = Running::start(scratch.program("bash").args(["-c", script]));
    scratch.run(&["tick"]).prints("");
    scratch.write("go", "");
    writer.wait().success();
    scratch.run(&["tick"]).prints("");
    scratch
        .write("inbox/a.txt", "a change is no creation")
        .run(&["tick"])
        .prints("");
    assert_eq!(scratch.log_lines(), ["a.txt whole"]);
}

#[test]
fn emit_reaches_a_watch_whose_pattern_fits() {
    let scratch = watching("");
    scratch.write("inbox/a.txt", "text");
    scratch
        .run(&[
            "emit",
            "file.created",
            "--path",
            "elsewhere/b.txt",
            "--name",
            "b",
        ])
        .success();
    scratch
        .run(&[
            "emit",
            "file.created",
            "--path",
            "inbox/a.txt",
            "--name",
            "a",
        ])
        .success();
    assert_eq!(scratch.log_lines(), ["a text"]);
}

#[test]
fn a_tick_notices_a_new_daily_note() {
    let scratch = Scratch::new();
    scratch
        .settings("notes_dir: notes")
        .write("notes/2026-03-24.md", "old")
        .tool("day", super::LOG_DATE);
    scratch
        .trigger("new-note", "event: note.created\ninvokes: day")
        .run(&["tick"])
        .prints("");
    scratch
        .write("notes/2026-03-25.md", "new")
        .run(&["tick"])
        .prints("");
    assert_eq!(scratch.log_lines(), ["2026-03-25"]);
}

#[test]
fn a_file_that_takes_the_name_of_one_that_was_handled_is_new() {
    let scratch = watching("event: file.created");
    scratch
        .tool(
            "take",
            "scope_keys: [path]\nscript: cat \"$ARG_PATH\" >> log; rm \"$ARG_PATH\"",
        )
        .run(&["tick"])
        .prints("");
    for text in ["first\n", "second\n"] {
        scratch
            .write("inbox/scan.txt", text)
            .run(&["tick"])
            .prints("");
    }
    assert_eq!(scratch.log_lines(), ["first", "second"]);
}

#[test]
fn a_file_replaced_by_its_own_handler_is_quiet_and_one_replaced_by_another_is_told() {
    let scratch = watching("event: file.created");
    scratch.tool(
        "take",
        "scope_keys: [path]\nscript: echo ran >> log; echo tidy > new; mv new \"$ARG_PATH\"",
    );
    scratch.run(&["tick"]).prints("");
    scratch.write("inbox/a.txt", "").run(&["tick"]).prints("");
    scratch.run(&["tick"]).prints("");
    scratch
        .shell("echo other > new; mv new inbox/a.txt; tools tick")
        .fails(0, "a.txt was replaced");
    assert_eq!(scratch.log_lines(), ["ran"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_text_and_a_closed_folder_are_told_once() {
    use crate::support::system::User;
    let scratch = watching("");
    scratch.trigger("inbox", "watch: inbox/**/*.txt\ninvokes: take");
    scratch
        .shell(r"mkdir -p inbox/closed; touch inbox/$'men\xfc.txt'; chmod 0 inbox/closed")
        .success();
    scratch
        .run_as(User::Ordinary, &["tick"])
        .fails(0, r"men\xfc.txt is passed over")
        .stderr_has("closed is passed over");
    scratch.run_as(User::Ordinary, &["tick"]).prints("");
    scratch.set_mode("inbox/closed", 0o700);
}
