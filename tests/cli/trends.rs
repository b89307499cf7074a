//! `stats`, its series, and the sums by the hour that all counts are read from.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta};
use serde_json::{Value, json};

use crate::support::served::Served;
use crate::support::{NOW, Scratch, column};

/// Adds ended runs of `a`: how many minutes before now each was queued, its status and its seconds.
fn add_runs(scratch: &Scratch, runs: impl IntoIterator<Item = (i64, &'static str, f64)>) {
    let mut database = scratch.database("graph.db");
    let transaction = database.transaction().unwrap();
    let sql = "INSERT INTO runs (run_id, cid, tool_name, display_name, status, queued_at, changed_at, completed_at, duration_seconds, scope)
               VALUES (?1, ?1, 'a', 'a', ?2, ?3, ?3, ?3, ?4, '{}')";
    for (minutes, status, seconds) in runs {
        let time = DateTime::parse_from_rfc3339(NOW).unwrap() - TimeDelta::minutes(minutes);
        let time = time.format("%FT%T.000Z").to_string();
        let id = format!("{:016x}", fastrand::u64(..));
        transaction
            .execute(sql, (id, status, time, seconds))
            .unwrap();
    }
    transaction.commit().unwrap();
}

fn workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .tool("a", "command: ['true']")
        .run(&["sync"])
        .success();
    scratch
}

#[test]
fn a_job_that_grew_slower_shows_in_stats_and_in_its_series() {
    let scratch = workspace();
    add_runs(
        &scratch,
        (10..40).rev().map(|day| (day * 1440, "completed", 10.0)),
    );
    add_runs(&scratch, [(9 * 1440, "failed", 1.0)]);
    add_runs(
        &scratch,
        (1..6).rev().map(|day| (day * 1440, "completed", 130.0)),
    );
    let stats = scratch.json(&["stats"]);
    let keys = ["median_seconds", "p95_seconds", "change", "failed"];
    assert_eq!(
        json!(keys.map(|key| &stats[0][key])),
        json!([10.0, 130.0, 13.0, 1])
    );
    let table = scratch.run(&["stats"]).stdout_has("13.0×").stdout;
    assert!(
        !table.contains("TOKENS") && !table.contains("RECENT"),
        "{table}"
    );
    scratch.in_terminal(&["stats"]).expect("▂▂✗█████").exits(0);

    let served = Served::start(&scratch, &[]);
    assert_eq!(served.get("/api/stats"), stats);
    let series = served.get("/api/tools/a/times?limit=7");
    assert_eq!(
        column(series.as_array().unwrap(), "duration_seconds"),
        [10.0, 1.0, 130.0, 130.0, 130.0, 130.0, 130.0]
    );
    served
        .send("GET /api/tools/b/times", &[], "")
        .refuses(404, "b");
}

#[test]
fn the_sums_agree_with_the_runs_in_any_zone_and_after_any_change() {
    let scratch = workspace();
    let mut random = fastrand::Rng::with_seed(24);
    let served = Served::start(&scratch, &[]);
    for (zone, offset) in [("UTC", 0), ("Asia/Kathmandu", 345), ("Asia/Tokyo", 540)] {
        scratch.settings(&format!("timezone: {zone}"));
        let mut run = |_| {
            let status = ["completed", "completed", "failed"][random.usize(..3)];
            (random.i64(1..4000), status, f64::from(random.u8(..)))
        };
        add_runs(&scratch, (0..200).map(&mut run));
        scratch.run(&["stats"]).success();
        scratch.run(&["prune", "--keep", "150"]).success();

        let runs = scratch.runs();
        let mut days: BTreeMap<String, BTreeMap<&str, i64>> = BTreeMap::new();
        for run in &runs {
            let time = DateTime::parse_from_rfc3339(run["queued_at"].as_str().unwrap()).unwrap();
            let day = (time + TimeDelta::minutes(offset)).date_naive().to_string();
            let status = run["status"].as_str().unwrap();
            *days.entry(day).or_default().entry(status).or_default() += 1;
        }
        assert_eq!(served.get("/api/runs/days"), json!(days), "{zone}");
        let calendar = scratch.json(&["history", "a", "--calendar"]);
        for day in calendar.as_array().unwrap() {
            let date = day["date"].as_str().unwrap();
            let count: i64 = days.get(date).map_or(0, |day| day.values().sum());
            let listed = served.get(&format!("/api/tools/a/calendar/runs?day={date}&limit=1000"));
            assert_eq!(day["runs"], count);
            assert_eq!(listed.as_array().unwrap().len() as i64, count);
            if count > 0 {
                assert_eq!(day["status"], listed[0]["status"]);
            }
        }

        let since = "2026-03-24T07:31:00Z";
        let is_later = |run: &&Value| run["queued_at"].as_str() >= Some("2026-03-24T07:31");
        let later: Vec<&Value> = runs.iter().filter(is_later).collect();
        let seconds = later
            .iter()
            .map(|run| run["duration_seconds"].as_f64().unwrap());
        let stats = scratch.json(&["stats", "--since", since]);
        assert_eq!(stats[0]["runs"], later.len());
        assert_eq!(stats[0]["max_seconds"], seconds.fold(0.0, f64::max));
        let listed = scratch.json(&["history", "-n", "0", "--since", since]);
        assert_eq!(listed, json!(later));
    }
}

#[test]
fn the_series_of_a_trigger_has_only_the_runs_that_it_started() {
    let scratch = Scratch::new();
    scratch.tool("job", "command: ['true']");
    for name in ["one", "other"] {
        scratch.trigger(name, "{cron: '0 3 * * *', invokes: job}");
    }
    let own = scratch.json(&["triggers", "fire", "one"]);
    scratch.run(&["triggers", "fire", "other"]).success();
    scratch.run(&["run", "job"]).success();
    let series = Served::start(&scratch, &[]).get("/api/tools/job/times?trigger=one&since=1d");
    assert_eq!(series.as_array().unwrap().len(), 1);
    assert_eq!(series[0]["run_id"], own["run_id"]);
}

#[test]
fn a_terminal_is_told_about_how_long_is_left() {
    let scratch = workspace();
    scratch
        .tool("nap", "command: [sleep, '0.5']")
        .tool("a", "steps: [{id: one, tool: nap, needs: []}, {id: two, tool: nap, needs: []}, {tool: nap, needs: [one, two]}]");
    add_runs(
        &scratch,
        [
            (3, "completed", 290.0),
            (2, "completed", 300.0),
            (1, "completed", 900.0),
        ],
    );
    scratch
        .in_terminal(&["run", "a"])
        .expect(", about 5m left")
        .exits(0);
}

#[test]
fn the_ledger_keeps_a_month_of_slots_and_prune_takes_those_of_its_runs() {
    let mut scratch = workspace();
    scratch
        .trigger("often", "cron: '* * * * *'\ninvokes: a")
        .run(&["tick"])
        .success();
    let database = scratch.database("graph.db");
    let earlier = "WITH RECURSIVE hours (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM hours WHERE n < 2000)
                   INSERT INTO slots SELECT trigger_name, strftime('%Y-%m-%dT%H:%M:%fZ', scheduled_for, -n || ' hours') AS time,
                          strftime('%Y-%m-%dT%H:%M:%fZ', through, -n || ' hours'), 1, 'ran', 0, run_id, NULL, owner FROM hours, slots";
    database.execute(earlier, []).unwrap();
    let count = || database.query_row("SELECT count(*) FROM slots", [], |row| row.get::<_, i64>(0));
    scratch
        .set("TOOLS_NOW", "2026-03-25T12:01:00Z")
        .run(&["tick"])
        .success();
    assert_eq!(count(), Ok(1001));
    scratch
        .set("TOOLS_NOW", "2026-05-01T00:00:00Z")
        .run(&["prune", "--keep", "1"])
        .success();
    assert_eq!(count(), Ok(1));
}

#[test]
fn a_question_about_the_last_hours_leaves_older_ones_unread() {
    let scratch = workspace();
    add_runs(&scratch, [(6000, "completed", 1.0), (90, "completed", 2.0)]);
    assert_eq!(scratch.json(&["stats", "--since", "3h"])[0]["runs"], 1);
    let sql = "SELECT count(*) FROM run_hours WHERE is_summed";
    let database = scratch.database("graph.db");
    assert_eq!(database.query_row(sql, [], |row| row.get(0)), Ok(1));
}
