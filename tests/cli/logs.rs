//! Whole logs: keeping, capping, searching and paging them.

use crate::support::served::Served;
use crate::support::{Scratch, column, id_of};

fn numbers(range: std::ops::RangeInclusive<u32>) -> String {
    range.map(|number| format!("{number}\n")).collect()
}

fn log_files(scratch: &Scratch) -> Vec<u64> {
    let files = std::fs::read_dir(scratch.path(".tools/logs"))
        .into_iter()
        .flatten();
    files
        .map(|file| file.unwrap().metadata().unwrap().len())
        .collect()
}

#[test]
fn a_long_log_is_whole_and_can_be_searched_from_either_end() {
    let scratch = Scratch::new();
    scratch
        .tool("quiet", "command: ['true']")
        .run(&["run", "quiet"])
        .success();
    assert!(!scratch.exists(".tools/logs"));
    scratch
        .tool("t", "command: [seq, 300000]")
        .run(&["run", "t"])
        .success();
    let logs = |flags: &[&str]| scratch.run(&[&["runs", "logs", "t"], flags].concat());
    logs(&[]).prints(&numbers(1..=300_000));
    logs(&["--grep", "^15000[01]$"]).prints("150000\n150001\n");
    logs(&["--tail", "40000"]).prints(&numbers(260_001..=300_000));
    logs(&["--tail", "0"]).prints("");
    logs(&["--grep", "^1.$", "--tail", "2"]).prints("18\n19\n");
    logs(&["--tail", "1", "--timestamps"])
        .stdout_has("2026-03-25T12:0")
        .stdout_has("Z 300000\n");
    logs(&["--grep", "("]).fails(2, "not a regular expression");
    scratch
        .tool("new", "command: [ls]")
        .run(&["sync"])
        .success();
    scratch
        .run(&["runs", "logs", "new"])
        .fails(2, "new has no runs");
    let shown = scratch.json(&["runs", "show", "t"]);
    assert_eq!(
        shown["run_id"],
        scratch.json(&["history", "t"])[0]["run_id"]
    );
}

#[test]
fn lines_and_secrets_that_come_in_parts_are_put_together() {
    let mut scratch = Scratch::new();
    // The graph stores the script too, so the script spells the secret's start another way.
    let script = r"printf 'caf\303'; sleep 0.1; echo aside >&2; sleep 0.1; printf '\251 s\063cr'; sleep 0.1; printf '3t-value'";
    scratch
        .set("TOKEN", "s3cr3t-value")
        .tool("t", &format!("secrets: [TOKEN]\nscript: |\n  {script}"));
    scratch
        .tool("first", "script: seq 3")
        .tool("both", "steps: [first, t]")
        .run(&["run", "both"])
        .success();
    scratch
        .run(&["runs", "logs", "t", "--grep", "é"])
        .prints("café [secret:TOKEN]\n");
    let lines = scratch.json(&["runs", "logs", "both", "--tail", "3"]);
    assert_eq!(
        column(lines.as_array().unwrap(), "text"),
        ["3\n", "aside\n", "café [secret:TOKEN]"]
    );
    scratch.shell("! grep -r s3cr .tools").success();
}

#[test]
fn a_capped_log_keeps_the_end_of_its_last_attempt_and_the_record_says_what_is_missing() {
    let scratch = Scratch::new();
    scratch.settings("max_log_size: 100KB");
    let script = "echo x >> tries; seq 100000; echo try $(wc -l < tries); false";
    scratch
        .tool(
            "t",
            &format!("retry: {{attempts: 2, delay: 1ms}}\nscript: {script}"),
        )
        .run(&["run", "t"])
        .exits(1);
    let log = scratch
        .run(&["runs", "logs", "t"])
        .stderr_has("grew past the cap")
        .stdout;
    assert!(log.starts_with("1\n2\n") && log.ends_with("100000\ntry 2\n"));
    let (head, rest) = log.split_once("\n[… ").unwrap();
    let (cut, tail) = rest.split_once(" bytes cut …]\n").unwrap();
    assert_eq!(
        head.len() + cut.parse::<usize>().unwrap() + tail.len(),
        2 * (numbers(1..=100_000).len() + 6)
    );
    assert!(
        scratch.runs()[0]["log_missing"]
            .as_str()
            .unwrap()
            .starts_with(&format!("{cut} bytes"))
    );
    assert!(log_files(&scratch).iter().sum::<u64>() <= 100_000);
    scratch
        .settings("max_log_size: 100")
        .run(&["validate"])
        .exits(1)
        .stdout_has("less than 1KB");
}

#[test]
fn the_oldest_logs_make_room_and_prune_and_backup_cover_the_rest() {
    let scratch = Scratch::new();
    scratch
        .settings("max_total_log_size: 130KB")
        .tool("t", "command: [seq, 10000]");
    (0..4).for_each(|_| drop(scratch.run(&["run", "t"]).success()));
    assert_eq!(log_files(&scratch).len(), 2);
    let oldest = scratch.runs().pop().unwrap();
    scratch
        .run(&["runs", "logs", id_of(&oldest)])
        .fails(0, "max_total_log_size");
    scratch.run(&["backup", "copy"]).success();
    scratch.run(&["prune", "--keep", "0"]).success();
    assert!(log_files(&scratch).is_empty());
    scratch
        .shell("rm -r .tools; mv copy .tools; tools runs logs t")
        .prints(&numbers(1..=10_000));
}

#[test]
fn a_log_that_cannot_be_written_fails_no_job() {
    let scratch = Scratch::new();
    scratch
        .tool("t", "script: echo done")
        .run(&["sync"])
        .success();
    scratch
        .write(".tools/logs", "")
        .run(&["run", "t"])
        .prints("done\n");
    let run = &scratch.runs()[0];
    assert!(
        run["log_missing"]
            .as_str()
            .unwrap()
            .starts_with("5 bytes after the first 0: it could not be written")
    );
    scratch
        .run(&["runs", "show", id_of(run)])
        .stdout_has("Log lacks");
}

#[test]
fn the_api_pages_through_a_log_without_losing_or_splitting_a_line() {
    let scratch = Scratch::new();
    scratch
        .tool("t", "script: seq -f 'é%0200g' 30000")
        .run(&["run", "t"])
        .success();
    let served = Served::start(&scratch, &[]);
    let expected = scratch.run(&["runs", "logs", "t"]).stdout;
    served
        .send("GET /api/runs/t/logs?tial=3", &[], "")
        .refuses(400, "tial");
    for query in ["", "?grep=%C3%A90"] {
        let mut next = Some(format!("/api/runs/t/logs{query}"));
        let mut pages = 0;
        let mut text = String::new();
        while let Some(path) = next {
            let page = served.send(&format!("GET {path}"), &[], "");
            text.extend(
                page.is(200)
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|piece| piece["text"].as_str().unwrap()),
            );
            next = page
                .head
                .split_once("link: <")
                .map(|(_, link)| link.split('>').next().unwrap().to_owned());
            pages += 1;
        }
        assert!(
            pages >= 3 && text == expected,
            "{pages} pages of {} bytes",
            text.len()
        );
    }
    served
        .send("GET /api/runs/t/logs?cursor=x", &[], "")
        .refuses(400, "no place in this log");
}

#[test]
fn the_last_lines_of_parallel_steps_are_the_newest() {
    let scratch = Scratch::new();
    let steps = "
        steps:
          - {id: slow, script: 'echo early; touch began; until [ -e printed ]; do sleep 0.02; done; sleep 0.5; echo late'}
          - {id: second, needs: [], script: 'until [ -e began ]; do sleep 0.02; done'}
          - {id: quick, needs: [second], script: 'seq -f %0200g 30000; touch printed'}
        ";
    scratch
        .tool("t", steps)
        .run(&["run", "t", "-q", "--jobs", "2"])
        .success();
    let texts = |lines: &serde_json::Value| -> Vec<String> {
        let texts = column(lines.as_array().unwrap(), "text");
        let short =
            |text: &serde_json::Value| text.as_str().unwrap().trim_start_matches('0').to_owned();
        texts.iter().map(short).collect()
    };
    assert_eq!(
        texts(&scratch.json(&["runs", "logs", "t", "--tail", "3"])),
        ["late\n", "29999\n", "30000\n"]
    );
    let served = Served::start(&scratch, &[]);
    let mut next = Some("/api/runs/t/logs?tail=20000".to_owned());
    let mut lines = Vec::new();
    while let Some(path) = next {
        let page = served.send(&format!("GET {path}"), &[], "");
        lines.extend(texts(&page.is(200)));
        let link = page.head.split_once("link: <");
        next = link.map(|(_, link)| link.split('>').next().unwrap().to_owned());
    }
    assert_eq!(lines.concat(), format!("late\n{}", numbers(10002..=30000)));
}

#[test]
fn the_api_finds_a_line_through_its_colours_and_can_keep_them() {
    let scratch = Scratch::new();
    scratch
        .tool("t", r"script: printf '\033[31mERROR\033[0m, disk\nfine\n'")
        .run(&["run", "t"])
        .success();
    let served = Served::start(&scratch, &[]);
    let found = |more: &str| {
        let lines = served.get(&format!("/api/runs/t/logs?grep=ERROR,{more}"));
        column(lines.as_array().unwrap(), "text")
    };
    assert_eq!(found(""), ["ERROR, disk\n"]);
    assert_eq!(found("&raw=true"), ["\x1b[31mERROR\x1b[0m, disk\n"]);
}

#[test]
fn a_short_log_takes_no_file_until_a_later_attempt_makes_it_long() {
    let scratch = Scratch::new();
    scratch
        .tool("short", "script: echo one")
        .tool("t", "retry: {attempts: 2, delay: 1ms}\nscript: if test -e tried; then seq 2 9000; else touch tried; echo 1; exit 1; fi");
    scratch.run(&["run", "short"]).success();
    assert!(log_files(&scratch).is_empty());
    scratch.run(&["runs", "logs", "short"]).prints("one\n");
    scratch.run(&["run", "t"]).success();
    assert_eq!(log_files(&scratch).len(), 1);
    scratch
        .run(&["runs", "logs", "t"])
        .prints(&numbers(1..=9000));

    scratch
        .settings("max_total_log_size: 2KB")
        .run(&["run", "short"])
        .success();
    let oldest = scratch.runs().pop().unwrap();
    scratch
        .run(&["runs", "logs", id_of(&oldest)])
        .fails(0, "max_total_log_size");
    scratch.run(&["runs", "logs", "short"]).prints("one\n");
}
