//! Keys, retries, deadlines and what the user is told when a service fails.

use std::time::Duration;

use nix::sys::signal::Signal;

use super::{define_agent, workspace};
use crate::support::fake_model::{Api, Say};
use crate::support::wait_for;

#[test]
fn overload_and_rate_limits_are_waited_out() {
    for (api, (header, value)) in Api::BOTH
        .into_iter()
        .zip([("retry-after", "2"), ("retry-after-ms", "2000")])
    {
        let script = [
            Say::error(529, "Overloaded"),
            Say::error(429, "Slow down").header(header, value),
            Say::text("Hello."),
        ];
        let (scratch, model) = workspace(api, script);
        scratch.run(&["run", "ask"]).prints("Hello.");
        let requests = model.requests();
        assert!(requests[2].at - requests[1].at >= Duration::from_secs(2));
    }
}

#[test]
fn a_dropped_connection_and_a_late_gateway_error_are_retried() {
    let late = Say::raw(200, r#"{"error": {"code": 502, "message": "upstream"}}"#)
        .header("retry-after-ms", "1");
    let (scratch, _model) = workspace(Api::OpenAi, [Say::hang_up(), late, Say::text("Hello.")]);
    scratch.run(&["run", "ask"]).prints("Hello.");
}

#[test]
fn retries_obey_the_service_and_end() {
    let soon = |status| Say::error(status, "Busy").header("retry-after-ms", "1");
    let (scratch, model) = workspace(
        Api::Anthropic,
        [soon(500).header("x-should-retry", "false")],
    );
    scratch.run(&["run", "ask"]).fails(1, "HTTP 500: Busy");
    model.then([
        soon(400).header("x-should-retry", "true"),
        soon(408),
        soon(409),
        soon(503),
    ]);
    scratch.run(&["run", "ask"]).fails(1, "HTTP 503: Busy");
    define_agent(&scratch, "timeout: 1m");
    model.then([Say::error(429, "Slow down").header("retry-after", "90")]);
    scratch.run(&["run", "ask"]).fails(1, "a wait of 90s");
}

#[test]
fn a_silent_model_is_left_at_the_deadline_or_on_ctrl_c() {
    let (scratch, model) = workspace(Api::OpenAi, [Say::silence(), Say::silence()]);
    let running = scratch.start(&["run", "ask"]);
    wait_for("the request", || model.requests().pop());
    running.signal(Signal::SIGINT);
    running.wait().dies_of_interrupt();
    define_agent(&scratch, "timeout: 1s");
    scratch
        .run(&["run", "ask"])
        .fails(124, "timed out after 1s");
}

#[test]
fn each_refusal_says_what_to_do() {
    for api in Api::BOTH {
        let (scratch, model) = workspace(api, []);
        for (say, message, hint) in [
            (
                Say::error(404, "model 'tiny' not found"),
                "has no model `tiny`",
                "tools model use fake/ID",
            ),
            (
                Say::raw(307, "").header("location", "/v1/elsewhere"),
                "no model API at",
                "base_url",
            ),
            (
                Say::raw(200, "<html>Welcome</html>"),
                "did not answer as",
                "base_url",
            ),
            (Say::raw(200, "{}"), "did not answer as", "base_url"),
        ] {
            model.then([say]);
            scratch
                .run(&["run", "ask"])
                .fails(1, message)
                .stderr_has(hint);
        }
    }
}

#[test]
fn a_refused_connection_names_the_address() {
    // Bound but not listening, so the port is ours and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = Api::OpenAi.base_url(socket.local_addr().unwrap().port());
    let (scratch, _model) = workspace(Api::OpenAi, []);
    scratch.settings(&format!(
        "model: ollama/x\nproviders: {{ollama: {{base_url: '{url}'}}}}"
    ));
    scratch
        .run(&["run", "ask"])
        .fails(1, &format!("cannot reach ollama/x at {url}"))
        .stderr_has("ollama serve");
}

#[test]
fn the_key_comes_from_the_environment_then_dotenv_and_is_never_shown() {
    for (api, variable) in Api::BOTH
        .into_iter()
        .zip(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"])
    {
        let (mut scratch, model) = workspace(api, [Say::text("Hello.")]);
        let name = api.name();
        scratch.settings(&format!(
            "model: {name}/x\nproviders: {{{name}: {{base_url: '{}/'}}}}",
            model.base_url()
        ));
        scratch
            .run(&["run", "ask"])
            .fails(1, &format!("{variable} is not set"))
            .stderr_has(".env");
        scratch.write(".env", format!("{variable}=key-in-file\r\n"));
        scratch.run(&["run", "ask"]).prints("Hello.");
        assert_eq!(
            model.last_request().header("authorization"),
            Some("Bearer key-in-file")
        );

        scratch.set(variable, "key-in-shell");
        for command in [["run", "ask"], ["model", "test"]] {
            model.then([Say::error(401, "Wrong key: key-in-shell")]);
            scratch
                .run(&command)
                .fails(1, &format!("Wrong key: [secret:{variable}]"));
            assert_eq!(
                model.last_request().header("authorization"),
                Some("Bearer key-in-shell")
            );
        }
    }
}

#[test]
fn max_tokens_has_the_name_that_each_service_reads() {
    for (api, provider, field) in [
        (Api::OpenAi, "fake", "/max_tokens"),
        (Api::Anthropic, "fake", "/max_tokens"),
        (Api::Responses, "fake", "/max_output_tokens"),
        (Api::Ollama, "ollama", "/options/num_predict"),
    ] {
        let (scratch, model) = workspace(api, [Say::text("Hello.")]);
        scratch.settings(&model.settings().replace("fake", provider));
        define_agent(&scratch, "max_tokens: 77");
        scratch.run(&["run", "ask"]).success();
        assert_eq!(model.last_request().body.pointer(field), Some(&77.into()));
    }
}

#[test]
fn a_scheduled_run_outlasts_an_overload_that_a_person_is_told_of() {
    let busy = |count| vec![Say::error(529, "Overloaded").header("retry-after-ms", "1"); count];
    let (mut scratch, model) = workspace(Api::Anthropic, busy(4));
    scratch.run(&["run", "ask"]).fails(1, "HTTP 529");
    model.then(busy(12).into_iter().chain([Say::text("Hello.")]));
    scratch.trigger("nightly", "cron: '0 4 * * *'\ninvokes: ask");
    scratch
        .set("TOOLS_NOW", "2026-03-26T03:59:10Z")
        .run(&["tick"])
        .success();
    scratch
        .set("TOOLS_NOW", "2026-03-26T04:00:10Z")
        .run(&["tick"])
        .success();
    assert_eq!(
        scratch.wait_for_run("ask", "completed")["trigger_name"],
        "nightly"
    );
    assert_eq!(model.requests().len(), 17);
}

#[test]
fn a_refusal_or_a_billing_error_is_named_and_never_tried_again() {
    let refusal = r#"{"content": [], "stop_reason": "refusal", "stop_details": {"explanation": "Not that."}}"#;
    let capped = r#"{"error": {"message": "No more.", "details": {"error_code": "enforced_spend_limit_reached"}}}"#;
    let (scratch, model) = workspace(Api::Anthropic, []);
    define_agent(&scratch, "retry: {attempts: 3, delay: 1ms}");
    for (say, message) in [
        (Say::raw(200, refusal), "refused to answer: Not that."),
        (
            Say::raw(429, capped),
            "at its spending limit (HTTP 429: No more.)",
        ),
        (
            Say::raw(
                200,
                r#"{"error": {"code": 402, "message": "Insufficient credits"}}"#,
            ),
            "out of credit",
        ),
    ] {
        model.then([say]);
        scratch.run(&["run", "ask"]).fails(1, message);
    }
}

#[test]
fn a_call_that_the_service_finds_unsound_is_asked_for_again() {
    let body = r#"{"error": {"message": "Bad call.", "code": "tool_use_failed", "failed_generation": "my spend limit"}}"#;
    let (scratch, model) = workspace(Api::OpenAi, [Say::raw(400, body), Say::text("Hello.")]);
    scratch.run(&["run", "ask"]).prints("Hello.");
    model.then(vec![Say::raw(400, body); 4]);
    scratch
        .run(&["run", "ask"])
        .fails(1, "wrote a call that its service refused: Bad call.");
}
