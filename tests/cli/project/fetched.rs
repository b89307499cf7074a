//! Secrets that a command fetches.

use super::count;
use crate::support::served::Served;
use crate::support::{Scratch, id_of};

fn with_vault() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("../vault", "hunter2-fetched\n");
    scratch.settings("secrets: {PASS: {command: [sh, -c, 'echo >> fetches; cat ../vault']}}");
    scratch.tool(
        "use",
        "secrets: [PASS]\nscript: echo \"got $PASS\"; echo $PASS >&2",
    );
    scratch
}

fn assert_is_not_stored(scratch: &Scratch) {
    scratch.shell("grep -rl hunter2-fetched .tools").exits(1);
}

#[test]
fn it_is_fetched_once_in_a_tree_masked_and_never_stored() {
    let scratch = with_vault();
    scratch.tool(
        "twin",
        "secrets: [PASS]\nscript: test $PASS = $(cat ../vault)",
    );
    scratch
        .tool("all", "deps: [use, twin]\nsteps: [use]")
        .tool("other", "script: echo ${PASS-none}");
    for line in [
        "list",
        "validate",
        "doctor",
        "status",
        "run --dry-run all",
        "run other",
    ] {
        scratch.shell(&format!("tools {line}"));
    }
    assert_eq!(count(&scratch, "fetches"), 0);
    assert_eq!(
        scratch.json(&["run", "all"])["output"],
        "got [secret:PASS]\n"
    );
    assert_eq!(count(&scratch, "fetches"), 1);
    assert_is_not_stored(&scratch);

    scratch
        .shell("PASS=exported tools run use")
        .stdout_has("got exported");
    assert_eq!(count(&scratch, "fetches"), 1);
}

#[test]
fn it_is_fetched_after_the_approval_and_again_for_a_result_that_held_it() {
    let scratch = with_vault();
    scratch.tool("asks", "approval: confirm\nsecrets: [PASS]\nscript: echo");
    scratch.run(&["run", "asks"]).exits(4);
    assert_eq!(count(&scratch, "fetches"), 0);

    let later =
        "{approval: confirm, env: {V: '{{ steps.use | trim }}'}, script: 'echo \"$V\" > got'}";
    scratch.tool("flow", &format!("steps: [use, {later}]"));
    let parked = scratch.run(&["--json", "run", "flow"]).exits(4).json();
    scratch.run(&["approve", id_of(&parked)]).success();
    assert_eq!(scratch.read("got"), "got hunter2-fetched\n");
    assert_is_not_stored(&scratch);
}

#[test]
fn a_source_that_fails_stops_the_tool_before_it_starts() {
    let scratch = with_vault();
    scratch.tool("use", "secrets: [PASS]\nscript: touch ran");
    for (source, why) in [
        (
            "{command: [sh, -c, 'echo locked >&2; exit 3']}",
            "exited with code 3: locked",
        ),
        ("{command: ['true']}", "it is empty"),
        ("{command: [no-such-program]}", "was not found on PATH"),
        ("{file: nowhere}", "nowhere"),
    ] {
        scratch.settings(&format!("secrets: {{PASS: {source}}}"));
        scratch
            .run(&["run", "use"])
            .fails(1, "the secret PASS cannot be fetched")
            .stderr_has(why);
    }
    assert!(!scratch.exists("ran"));
}

#[test]
fn one_from_a_file_is_masked_for_every_tool_and_a_new_value_is_not_up_to_date() {
    let scratch = with_vault();
    scratch
        .settings("secrets: {PASS: {file: ../vault}}")
        .tool("peek", "script: cat ../vault");
    assert_eq!(scratch.json(&["run", "peek"])["output"], "[secret:PASS]\n");

    scratch
        .write("in", "")
        .tool("build", "sources: [in]\nsteps: [use]");
    let run = || scratch.json(&["run", "build"])["status"].clone();
    assert_eq!([run(), run()], ["completed", "skipped"]);
    scratch.write("../vault", "another-value");
    assert_eq!(run(), "completed");
}

#[test]
fn what_is_made_of_it_holds_across_an_approval() {
    let scratch = with_vault();
    let settings = scratch.read("tools.yaml") + "\ndotenv: [.env]";
    scratch.write("tools.yaml", settings);
    scratch.write(".env", "URL=db://${PASS}@x\nPLAIN=${PASS}!");
    scratch.tool("url", "secrets: [URL]\nscript: echo $URL");
    scratch.shell("tools doctor; tools list; tools run --dry-run url");
    assert_eq!(count(&scratch, "fetches"), 0);
    assert_eq!(scratch.json(&["run", "url"])["output"], "[secret:URL]\n");

    let later = "{approval: confirm, env: {V: '{{ steps.url | trim }}'}, script: 'echo $V > got'}";
    let cleanup = "finally: [{script: 'echo $PLAIN >> got'}]";
    scratch.tool(
        "flow",
        &format!("secrets: [PASS]\nsteps: [url, {later}]\n{cleanup}"),
    );
    let parked = scratch.run(&["--json", "run", "flow"]).exits(4).json();
    scratch.run(&["approve", id_of(&parked)]).success();
    assert_eq!(
        scratch.read("got"),
        "db://hunter2-fetched@x\nhunter2-fetched!\n"
    );
    assert_is_not_stored(&scratch);
}

#[test]
fn requests_to_a_webhook_do_not_each_fetch_its_secret() {
    let scratch = with_vault();
    scratch.trigger("hook", "webhook: PASS\ninvokes: use");
    let served = Served::start(&scratch, &[]);
    for _ in 0..3 {
        let wrong = [("Authorization", "Bearer wrong")];
        served.send("POST /hooks/hook", &wrong, "{}").is(401);
    }
    assert_eq!(count(&scratch, "fetches"), 1);
}
