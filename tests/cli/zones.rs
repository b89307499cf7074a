//! Where the rules of time zones come from.

use serde_json::{Value, json};

use crate::support::disk::{Disk, with_own_mounts};
use crate::support::served::Served;
use crate::support::{Scratch, wait_for};

/// A TZif file with no history, whose rule is a POSIX `TZ` string.
fn zone_file(rule: &str) -> Vec<u8> {
    let counts = [0u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
    let block = [&b"TZif2"[..], &[0; 15], &counts, &[0; 6], b"LMT\0"].concat();
    [&block, &block, format!("\n{rule}\n").as_bytes()].concat()
}

fn with_zone_folder() -> Scratch {
    let mut scratch = Scratch::new();
    let folder = scratch.path("zones");
    scratch.set("TZDIR", folder.display());
    scratch
}

#[track_caller]
fn assert_slots(scratch: &Scratch, zone: &str, after: &str, expected: [&str; 2]) {
    let next = [
        "next",
        "--cron",
        "30 2 * * *",
        "--timezone",
        zone,
        "--after",
        after,
        "-n",
        "2",
    ];
    assert_eq!(
        scratch
            .run(&next)
            .success()
            .stdout
            .lines()
            .skip(1)
            .collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn the_systems_rules_win_over_the_compiled_in_ones() {
    let scratch = with_zone_folder();
    scratch.write(
        "zones/America/Vancouver",
        zone_file("AAA5BBB,M6.1.0,M9.1.0/3"),
    );
    let spring = "2027-06-05T00:00:00Z";
    let autumn = "2027-09-05T00:00:00Z";
    assert_slots(
        &scratch,
        "America/Vancouver",
        spring,
        ["Sat 2027-06-05 02:30 AAA", "Sun 2027-06-06 03:00 BBB"],
    );
    assert_slots(
        &scratch,
        "america/vancouver",
        autumn,
        ["Sun 2027-09-05 02:30 BBB", "Mon 2027-09-06 02:30 AAA"],
    );
}

#[test]
fn compiled_in_rules_serve_where_the_system_has_none() {
    let scratch = with_zone_folder();
    scratch.write("zones/Europe/Berlin", "damaged");
    for (zone, slot) in [
        ("America/Vancouver", "2026-12-26T09:00:00-07:00"),
        ("Europe/Berlin", "2026-12-26T09:00:00+01:00"),
        ("Asia/Calcutta", "2026-12-26T09:00:00+05:30"),
    ] {
        let next = [
            "next",
            "--cron",
            "9am",
            "--timezone",
            zone,
            "--after",
            "2026-12-26T00:00:00Z",
            "-n",
            "1",
        ];
        assert_eq!(scratch.json(&next), json!([slot]));
    }
}

#[test]
fn a_zone_that_only_the_system_knows_is_used_but_no_other_file() {
    let scratch = with_zone_folder();
    for name in ["zones/Mars/Base", "zones/localtime", "Outside"] {
        scratch.write(name, zone_file("MBT-14"));
    }
    scratch.tool("job", "scope_keys: [date]\nscript: echo $ARG_DATE > fired");
    scratch.trigger(
        "two",
        "cron: 0 2 * * *\ntimezone: Mars/Base\ninvokes: job\nscope: {date: today}",
    );
    scratch.run(&["tick"]).success();
    assert_eq!(scratch.read("fired"), "2026-03-26\n");
    for name in [
        "localtime",
        "../Outside",
        "Mars",
        scratch.path("Outside").to_str().unwrap(),
    ] {
        scratch
            .run(&["next", "--cron", "@daily", "--timezone", name])
            .fails(2, "not a time zone");
    }
}

#[test]
fn a_process_that_lives_on_sees_updated_rules() {
    let scratch = with_zone_folder();
    scratch
        .settings("timezone: Europe/Berlin")
        .write("zones/Europe/Berlin", zone_file("AAA-1"));
    let served = Served::start(&scratch, &[]);
    let today = || served.get("/api/workspace")["today"].clone();
    assert_eq!(today(), "2026-03-25");
    scratch.write("zones/Europe/Berlin", zone_file("BBB-14"));
    wait_for("the new rules", || (today() == "2026-03-26").then_some(()));
}

#[test]
fn the_doctor_warns_of_rules_that_are_older_and_differ() {
    let scratch = with_zone_folder();
    scratch.settings("timezone: Asia/Tokyo");
    for (version, rule, warnings) in [
        ("2020a", "JST-8", 1),
        ("2020a", "JST-9", 0),
        ("2999a", "JST-8", 0),
    ] {
        scratch.write("zones/tzdata.zi", format!("# version {version}\n"));
        let report = scratch
            .write("zones/Asia/Tokyo", zone_file(rule))
            .json(&["doctor"]);
        let is_warning = |check: &&Value| check["message"].as_str().unwrap().contains("Asia/Tokyo");
        assert_eq!(
            report["checks"]
                .as_array()
                .unwrap()
                .iter()
                .filter(is_warning)
                .count(),
            warnings
        );
    }
}

#[test]
fn tz_may_describe_a_zone_or_name_its_file() {
    let mut scratch = Scratch::new();
    scratch.write("zone", zone_file("JST-9"));
    scratch.tool(
        "job",
        "env: {AT: '{{ now }}'}\napproval: confirm\nscript: echo ${AT:19}",
    );
    scratch.trigger("nightly", "schedule_time: '2:30'\ninvokes: job");
    let file = format!(":{}", scratch.path("zone").display());
    for (tz, offset) in [
        ("JST-9", "+09:00"),
        ("<+0545>-5:45", "+05:45"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "+01:00"),
        ("AAA5BBB", "-04:00"),
        (&file, "+09:00"),
    ] {
        let next = scratch.set("TZ", tz).json(&["next"]);
        assert_eq!(
            next[0]["scheduled_for"],
            format!("2026-03-26T02:30:00{offset}")
        );
        // The run keeps its zone, also in a process that has another.
        let parked = scratch.run(&["run", "--json", "job"]).exits(4).json();
        let id = parked["run_id"].as_str().unwrap();
        scratch
            .set("TZ", "UTC")
            .run(&["approve", id])
            .stdout_has(offset);
    }
    scratch
        .set("TZ", "Mars/Olympus")
        .run(&["next"])
        .fails(2, "not a time zone");
}

#[test]
fn a_copied_localtime_wins_over_a_stale_name() {
    with_own_mounts("zones::a_copied_localtime_wins_over_a_stale_name", || {
        let scratch = Scratch::new();
        let Some(_disk) = Disk::under(&scratch) else {
            return;
        };
        scratch
            .write("etc/localtime", zone_file("JST-9"))
            .write("etc/timezone", "Etc/UTC\n");
        let inside = "mount --bind etc /etc && env -u TZ tools next --cron 2:30 -n 1";
        scratch
            .shell(&format!("unshare -m sh -c '{inside}'"))
            .stdout_has("02:30 JST");
    });
}
