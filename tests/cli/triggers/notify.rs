//! The notify pack's alerts, to webhooks and ntfy on loopback.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::web::{Response, Web};
use crate::support::{Scratch, column, id_of};

fn alerting(channels: &str, web: &Web) -> Scratch {
    let scratch = Scratch::with_pack("notify", &format!("notify_with: {channels}"));
    scratch.write(
        ".env",
        format!(
            "NOTIFY_WEBHOOK_URL={0}/hook\nNOTIFY_NTFY_URL={0}/topic",
            web.url
        ),
    );
    scratch
}

fn sent_to(web: &Web, path: &str) -> Vec<String> {
    web.requests()
        .iter()
        .filter(|it| it.target.starts_with(path))
        .map(|it| it.text())
        .collect()
}

#[test]
fn failed_and_parked_runs_reach_the_webhook() {
    let web = Web::always(Response::new(200, "ok"));
    let scratch = alerting("webhook", &web);
    scratch
        .tool("backup", "script: echo '<!channel> disk full' >&2; exit 3")
        .tool("wipe", "command: [date]\nrisk: 5");
    let failed = scratch.run(&["run", "--json", "backup"]).exits(1).json();
    let body = web.last().json();
    let id = id_of(&failed);
    assert_eq!(
        body["text"],
        format!(
            "backup: failed\nexited with code 3: &lt;!channel&gt; disk full\ntools runs show {id}"
        )
    );
    let parked = scratch.run(&["run", "--json", "wipe"]).exits(4).json();
    assert_eq!(
        web.last().json()["message"],
        format!("tools approve {}", id_of(&parked))
    );
    assert_eq!(web.requests().len(), 2);
}

#[test]
fn a_nightly_job_is_told_of_when_it_fails_is_missed_is_overdue_and_recovers() {
    let web = Web::always(Response::new(200, "ok"));
    let mut scratch = alerting("webhook", &web);
    scratch.tool(
        "dump",
        "script: seq -f 'é%0200g' 100; echo 'no space'; test -e fixed",
    );
    scratch.tool("job", "steps: [dump]");
    let nightly = "schedule_time: '2:30'\ninvokes: job\ncatch_up: none\nexpect_success_every: 26h";
    scratch.trigger("nightly", nightly).run(&["sync"]).success();
    scratch.tick_at("26T02:30").exits(1);
    let failure = web.last().json();
    let message = failure["message"].as_str().unwrap();
    let discords = failure["content"].as_str().unwrap();
    for part in [
        "Trigger: nightly, for 2026-03-26T02:30:00Z\nFailed step: dump\n",
        "100\nno space\ntools runs show",
    ] {
        assert!(message.contains(part), "{message}");
    }
    assert!(discords.ends_with(message));

    scratch.tick_at("26T15:00").success();
    scratch.tick_at("27T09:00").success();
    scratch
        .write("fixed", "")
        .run(&["triggers", "fire", "nightly"])
        .success();
    let bodies: Vec<Value> = web
        .requests()
        .iter()
        .map(|request| request.json())
        .collect();
    let titles = [
        "job: failed",
        "nightly: overdue",
        "nightly: missed",
        "job: recovered",
    ];
    assert_eq!(column(&bodies, "title"), titles);
    let starts = [
        "A success of job is expected every ",
        "job did not run for 2026-03-27T02:30:00Z: no scheduler",
        "nightly works again, after 1 failure since 2026-03-26T02:30",
    ];
    for (body, start) in bodies[1..].iter().zip(starts) {
        assert!(
            body["message"].as_str().unwrap().starts_with(start),
            "{body}"
        );
    }
}

#[test]
fn a_job_that_keeps_failing_is_told_of_once_an_hour() {
    let web = Web::always(Response::new(200, "ok"));
    let mut scratch = alerting("ntfy", &web);
    scratch
        .tool("job", "command: ['false']")
        .shell("for try in 1 2 3; do tools run job; done")
        .exits(1);
    scratch.tick_at("25T13:05").success();
    let sent = sent_to(&web, "/topic");
    assert!(
        sent.len() == 2 && sent[1].contains("held back since the last alert: 2\n"),
        "{sent:?}"
    );
}

#[test]
fn ntfy_gets_plain_text_with_a_title_in_any_letters() {
    let web = Web::always(Response::new(200, "{}"));
    let scratch = alerting("ntfy", &web);
    let input = json!({"title": "é & b\nc", "message": "{\"a\"} <b> é\n2"});
    scratch.call("notify.alert", input.clone()).success();
    let sent = web.last();
    assert_eq!(
        (&*sent.method, &*sent.target),
        ("POST", "/topic?title=%C3%A9%20%26%20b%0Ac")
    );
    assert_eq!(
        (json!(sent.text()), sent.header("authorization")),
        (input["message"].clone(), None)
    );
    assert_eq!(
        sent.header("content-type"),
        Some("text/plain; charset=utf-8")
    );
    scratch.write(
        ".env",
        scratch.read(".env") + "\nNOTIFY_NTFY_TOKEN=tk_abcdef",
    );
    scratch.call("notify.alert", input).success();
    assert_eq!(web.last().header("authorization"), Some("Bearer tk_abcdef"));
}

#[test]
fn a_broken_channel_stops_no_other_and_it_alone_is_tried_again() {
    let folder = tempfile::tempdir().unwrap();
    let mended = folder.path().join("mended");
    let is_mended = mended.clone();
    let web = Web::start(move |request, _| {
        Response::new(
            if request.target == "/hook" && !is_mended.exists() {
                404
            } else {
                200
            },
            "",
        )
    });
    let mut scratch = alerting("[webhook, ntfy]", &web);
    scratch
        .tool("job", "command: ['false']")
        .run(&["run", "job"])
        .exits(1);
    scratch.tick_at("25T12:02").exits(1);
    scratch.tick_at("25T18:00").exits(1);
    std::fs::write(mended, "").unwrap();
    scratch.tick_at("25T19:00").success();
    scratch.tick_at("25T20:00").success();
    let tries = sent_to(&web, "/hook");
    assert!(
        tries.len() == 4 && tries.iter().all(|body| *body == tries[0]),
        "{tries:?}"
    );
    assert_eq!(sent_to(&web, "/topic").len(), 1);

    // A channel that is misspelt, or not set up, does not stop the others either.
    let input = json!({"title": "t", "message": "m"});
    scratch
        .settings("vars: {notify_with: [slack, mail, ntfy]}")
        .call("notify.alert", input)
        .fails(1, "slack");
    let input = json!({"title": "t", "message": "m", "channels": ["webhook", "mail", "ntfy"]});
    scratch.call("notify.send", input).fails(1, "mail_server");
    assert_eq!(
        sent_to(&web, "/topic")
            .iter()
            .filter(|text| *text == "m")
            .count(),
        2
    );
}

#[test]
fn an_update_brings_the_tools_that_it_newly_calls_and_no_others() {
    let web = Web::always(Response::new(200, "ok"));
    let scratch = alerting("webhook", &web);
    let file = "tools.d/notify/notify.run.yaml";
    let stamp = scratch
        .read(file)
        .lines()
        .next()
        .unwrap()
        .rsplit_once(' ')
        .unwrap()
        .0
        .to_owned();
    let earlier = "steps: [notify.send]";
    let fingerprint = hex::encode(&Sha256::digest(earlier)[..6]);
    scratch.write(
        file,
        format!("{stamp} {fingerprint}\ntemplate_version: 1\n{earlier}\n"),
    );
    scratch
        .shell("rm tools.d/notify/notify.alert.yaml triggers.d/notify/notify-on-missed.yaml")
        .success();
    scratch
        .run(&["sync", "--dry-run"])
        .stdout_has("would update the built-in notify.run");
    assert!(!scratch.exists("tools.d/notify/notify.alert.yaml"));
    scratch.run(&["sync"]).success();
    assert!(!scratch.exists("triggers.d/notify/notify-on-missed.yaml"));
    scratch
        .tool("job", "command: ['false']")
        .run(&["run", "job"])
        .exits(1);
    assert_eq!(web.last().json()["title"], "job: failed");
}

#[test]
fn a_long_alert_is_cut_to_what_each_service_takes() {
    let web = Web::always(Response::new(200, "ok"));
    let scratch = alerting("[webhook, ntfy]", &web);
    let input = json!({"title": "Ü".repeat(300), "message": "größer & <länger>\n".repeat(2000)});
    scratch.call("notify.alert", input).success();
    let message = &sent_to(&web, "/topic")[0];
    assert!((3900..4096).contains(&message.len()) && message.ends_with('…'));
    let body: Value = serde_json::from_str(&sent_to(&web, "/hook")[0]).unwrap();
    assert_eq!(body["content"].as_str().unwrap().chars().count(), 2000);
    assert!((3900..4096).contains(&body["text"].as_str().unwrap().len()));
}
