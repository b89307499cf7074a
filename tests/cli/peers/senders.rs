//! Pings from borgmatic, and webhooks that Stripe's and Standard Webhooks' own SDKs have signed.

use serde_json::json;

use crate::support::served::Served;
use crate::support::{Output, Scratch, column, id_of, repository};

#[test]
#[ignore = "needs .ci/setup/senders.sh"]
fn borgmatic_reports_a_backup_and_a_failure() {
    let scratch = Scratch::new();
    scratch
        .write(".env", "PING_KEY=a-long-ping-key\n")
        .write("data/file", "precious")
        .trigger("borg", "check_in: PING_KEY");
    let served = Served::start(&scratch, &[]);
    let config = json!({
        "location": {"source_directories": ["data"], "repositories": ["repository"]},
        "hooks": {"healthchecks": {"ping_url": format!("http://{}/ping/a-long-ping-key/borg", served.address)}},
    });
    scratch.write("borgmatic.yaml", config.to_string());
    let backup = "borgmatic -c borgmatic.yaml create --stats";
    scratch
        .shell("borg init --encryption none repository")
        .success();
    scratch.shell(backup).success();
    scratch
        .run(&["runs", "logs", "borg"])
        .stdout_has("Archive name");
    scratch
        .shell(&format!("rm -r repository; {backup}"))
        .exits(1);

    let runs = scratch.runs();
    assert_eq!(column(&runs, "status"), ["failed", "completed"]);
    assert!(runs[1]["duration_seconds"].as_f64() > Some(0.0));
    scratch
        .run(&["runs", "diff", "borg"])
        .stdout_has("does not exist");
}

#[test]
#[ignore = "needs .ci/setup/senders.sh"]
fn what_each_sdk_signs_runs_once_and_what_it_refuses_is_refused() {
    let secret = "whsec_c2NyYXRjaC1zaWduaW5nLWtleS0wMTIz";
    for scheme in ["stripe", "standard"] {
        let mut scratch = Scratch::new();
        // The SDKs go by the real clock.
        scratch
            .set("TOOLS_NOW", chrono::Utc::now().to_rfc3339())
            .set("SECRET", secret)
            .tool("take", "scope_keys: [id]\ncommand: ['true']")
            .trigger(
                "hook",
                &format!("webhook: {{secret: SECRET, verify: {scheme}}}\ninvokes: take"),
            );
        let served = Served::start(&scratch, &[]);
        let mut python = scratch.program(repository().join("target/peers/senders/bin/python"));
        python
            .arg(repository().join("tests/cli/peers/sign.py"))
            .args([scheme, secret]);
        let mut handled = Vec::new();
        for delivery in Output::of(&mut python).success().json_lines() {
            let mut headers = vec![("Authorization", "")];
            for (name, value) in delivery["headers"].as_object().unwrap() {
                headers.push((name, value.as_str().unwrap()));
            }
            let body = delivery["body"].as_str().unwrap();
            let response = served.send("POST /hooks/hook", &headers, body);
            if delivery["is_valid"] == false {
                response.is(401);
            } else if let Some(handler) = response.is(202).get(0) {
                handled.push(
                    scratch.json(&["runs", "wait", id_of(handler)])[0]["scope"]["id"].clone(),
                );
            }
        }
        assert_eq!(handled, ["evt_1", "evt_2"], "{scheme}");
    }
}
