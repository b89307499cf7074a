//! `every`, several `cron`s, `jitter` and `run --at`.

use serde_json::{Value, json};

use super::LOG_DATE;
use super::status::concerns;
use crate::support::served::Served;
use crate::support::{Scratch, column, id_of};

fn coming(scratch: &Scratch, key: &str) -> Vec<Value> {
    column(scratch.json(&["next", "-n", "3"]).as_array().unwrap(), key)
}

#[test]
fn an_interval_is_the_same_whenever_it_is_first_seen() {
    for first_seen in ["25T12:01", "25T13:29"] {
        let mut scratch = Scratch::new();
        scratch
            .tool("job", "command: ['true']")
            .trigger("often", "every: 90m\ninvokes: job");
        assert_eq!(
            coming(scratch.at(first_seen), "scheduled_for"),
            ["13:30", "15:00", "16:30"].map(|time| format!("2026-03-25T{time}:00+00:00"))
        );
        for time in ["25T13:30", "25T13:31", "25T14:30", "25T15:00"] {
            scratch.tick_at(time).success();
        }
        assert_eq!(scratch.ledger("often"), ["ran 1", "ran 1"]);
    }
}

#[test]
fn every_command_knows_the_new_schedules() {
    let mut scratch = Scratch::new();
    let fields = "invokes: job\nscope: {date: today}";
    scratch.tool("job", LOG_DATE);
    scratch.trigger(
        "monthly",
        &format!("cron: [0 9 * * fri#2, 0 9 * * 5L, 0 9 13 * *, 0 9 L * *]\n{fields}"),
    );
    scratch.trigger("interval", &format!("every: 10d\njitter: 1m\n{fields}"));
    scratch.at("12T12:00").run(&["sync"]).success();
    scratch.tick_at("13T09:00").success();
    assert_eq!(scratch.log_lines(), ["2026-03-13"]);
    scratch.at("31T12:00");
    let days = scratch.json(&["history", "job", "--calendar"]);
    assert_eq!(
        column(days.as_array().unwrap(), "date"),
        ["13", "18", "27", "28", "31"].map(|day| format!("2026-03-{day}"))
    );
    for (trigger, slots) in [
        ("monthly", "27 09:00\n2026-03-31 09:00"),
        ("interval", "18 00:00\n2026-03-28 00:00"),
    ] {
        let backfill =
            format!("tools backfill job --trigger {trigger} --from 2026-03-12 --dry-run");
        scratch
            .shell(&backfill)
            .gives(&format!("2026-03-{slots}\n"));
    }
    for (name, time) in [
        ("monthly", "2026-03-27 09:00"),
        ("interval", "2026-03-28 00:00"),
    ] {
        let expect = format!("{{runs: [{{tool: job, with: {{date: {}}}}}]}}", &time[..10]);
        let test = format!(
            "trigger: {name}\nat: {time}\nmocks: {{job: {{output: ''}}}}\nexpect: {expect}"
        );
        scratch.write(&format!("tests.d/{name}.yaml"), test);
    }
    scratch.run(&["test"]).success().stdout_has("2 passed");

    let schema = jsonschema::validator_for(&scratch.json(&["schema", "trigger"])).unwrap();
    assert!(schema.is_valid(&json!({
        "invokes": "job", "cron": ["0 9 L * *"], "every": "90m", "jitter": "10m", "catch_up": "12h",
        "expect_success_within": "1h",
    })));
    assert!(!schema.is_valid(&json!({"invokes": "job", "catch_up": "some"})));
    scratch
        .run_with_stdin(&["cron", "import", "-"], "0 9 L * * true\n")
        .stdout_has("cron has no L");
}

#[test]
fn jitter_delays_the_start_and_leaves_the_slot_and_its_date() {
    let mut scratch = Scratch::new();
    scratch.tool("job", LOG_DATE);
    let late = "cron: 59 23 * * *\ninvokes: job\nscope: {date: today}\ncatch_up: none\njitter: 20h";
    // The delay depends on the machine, so this takes the name that gets the longest.
    for name in ["a", "b", "c", "d", "e", "f"] {
        scratch.trigger(name, late);
    }
    let rows = scratch.json(&["next", "-n", "6"]);
    let name = rows[5]["trigger_name"].as_str().unwrap();
    scratch
        .shell(&format!(
            "find triggers.d -type f ! -name {name}.yaml -delete"
        ))
        .success();
    let time =
        |key: &str| chrono::DateTime::parse_from_rfc3339(rows[5][key].as_str().unwrap()).unwrap();
    let start = time("starts_at");
    let delay = (start - time("scheduled_for")).num_minutes();
    assert!((10..20 * 60).contains(&delay), "{rows}");

    scratch.set(
        "TOOLS_NOW",
        (start - chrono::TimeDelta::minutes(1)).to_rfc3339(),
    );
    scratch.run(&["tick"]).success();
    assert!(scratch.log_lines().is_empty() && concerns(&scratch).is_empty());
    assert_eq!(scratch.json(&["next"])[0], rows[5]);
    let runs = scratch.set("TOOLS_NOW", start.to_rfc3339()).json(&["tick"]);
    assert_eq!(runs[0]["scheduled_for"], "2026-03-25T23:59:00Z");
    assert_eq!(scratch.log_lines(), ["2026-03-25"]);
}

#[test]
fn a_run_for_a_set_time_is_listed_and_runs_once() {
    let mut scratch = Scratch::new();
    scratch.tool("job", &format!("approval: confirm\n{LOG_DATE}"));
    let at = |time| ["run", "job", "--date", "today", "--yes", "--at", time];
    let asked = scratch
        .run(&at("tomorrow 17:00"))
        .success()
        .stderr_has("no scheduler");
    let id = asked.stdout.trim();
    let unwanted = scratch.json(&at("2026-03-26T18:00:00+02:00"));
    assert_eq!(coming(&scratch, "run_id"), [id_of(&unwanted), id]);
    scratch.run(&["runs", "cancel", id_of(&unwanted)]).success();
    assert_eq!(concerns(&scratch), ["no_scheduler"]);
    scratch
        .run(&["status"])
        .stdout_has("Thu 2026-03-26 17:00")
        .stdout_has(&id[..8]);

    scratch.run(&["prune", "--keep", "0"]).success();
    scratch.tick_at("26T16:59").success();
    assert!(scratch.log_lines().is_empty());
    scratch
        .at("27T09:00")
        .shell("tools tick & tools tick; wait")
        .success();
    assert_eq!(scratch.log_lines(), ["2026-03-26"]);
    assert_eq!(scratch.json(&["runs", "show", id])["status"], "completed");
    assert_eq!(scratch.json(&["next"]), json!([]));

    scratch.run(&at("today 8:00")).fails(2, "has passed");
    scratch.run(&at("soon")).fails(2, "is not a time");
    scratch.tool("own", "scope_keys: [at]\nscript: echo $ARG_AT");
    scratch
        .run(&["run", "own", "--at", "home"])
        .prints("home\n");
}

#[test]
fn the_api_takes_a_time_from_the_main_token() {
    let mut scratch = Scratch::new();
    let served = Served::start(scratch.tool("job", LOG_DATE), &[]);
    let input = || json!({"date": "today"});
    let run = served
        .post("/api/tools/job/run?at=2026-03-26T17:00:00Z", input())
        .is(202);
    assert_eq!(
        served.get("/api/status")["next"][0]["run_id"],
        run["run_id"]
    );
    served
        .post("/api/tools/job/run?at=never", input())
        .refuses(422, "not a time");
    scratch.tick_at("26T17:00").success();
    assert_eq!(scratch.log_lines(), ["2026-03-26"]);
}
