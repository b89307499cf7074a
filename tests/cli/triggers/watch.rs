use crate::support::{Running, Scratch};

fn watching(more: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.tool("take", "scope_keys: [path, name]\nscript: echo \"$ARG_NAME $(cat \"$ARG_PATH\")\" >> log");
    scratch.trigger("inbox", &format!("watch: inbox/*.txt\ninvokes: take\n{more}"));
    scratch
}

#[test]
fn new_and_changed_files_fire_once_and_old_ones_do_not() {
    let scratch = watching("");
    scratch.write("inbox/old.txt", "old").run(&["tick"]).prints("");
    scratch.write("inbox/it's new.txt", "one").write("inbox/other.md", "").write("inbox/.part.txt", "");
    let ticks: Vec<_> = (0..3).map(|_| scratch.start(&["tick"])).collect();
    ticks.into_iter().for_each(|tick| drop(tick.wait().prints("")));
    scratch.write("inbox/old.txt", "edited").run(&["tick"]).prints("");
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
    let script = "until [ -e go ]; do echo part > inbox/a.txt; sleep 0.05; done; echo whole > inbox/a.txt";
    let writer = Running::start(scratch.program("bash").args(["-c", script]));
    scratch.run(&["tick"]).prints("");
    scratch.write("go", "");
    writer.wait().success();
    scratch.run(&["tick"]).prints("");
    scratch.write("inbox/a.txt", "a change is no creation").run(&["tick"]).prints("");
    assert_eq!(scratch.log_lines(), ["a.txt whole"]);
}

#[test]
fn emit_reaches_a_watch_whose_pattern_fits() {
    let scratch = watching("");
    scratch.write("inbox/a.txt", "text");
    scratch.run(&["emit", "file.created", "--path", "elsewhere/b.txt", "--name", "b"]).success();
    scratch.run(&["emit", "file.created", "--path", "inbox/a.txt", "--name", "a"]).success();
    assert_eq!(scratch.log_lines(), ["a text"]);
}

#[test]
fn a_tick_notices_a_new_daily_note() {
    let scratch = Scratch::new();
    scratch.settings("notes_dir: notes").write("notes/2026-03-24.md", "old").tool("day", super::LOG_DATE);
    scratch.trigger("new-note", "event: note.created\ninvokes: day").run(&["tick"]).prints("");
    scratch.write("notes/2026-03-25.md", "new").run(&["tick"]).prints("");
    assert_eq!(scratch.log_lines(), ["2026-03-25"]);
}
