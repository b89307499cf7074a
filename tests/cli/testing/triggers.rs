//! Tests of triggers under `tools test`.

use super::workspace;

#[test]
fn a_time_fires_the_schedules_that_are_due_in_their_own_zones() {
    let scratch = workspace();
    scratch.trigger(
        "nightly",
        "{cron: '0 4 * * *', invokes: backup, scope: {date: yesterday}}",
    );
    scratch.trigger(
        "tokyo",
        "{cron: '0 1 * * *', timezone: Asia/Tokyo, invokes: backup, scope: {date: today}}",
    );
    scratch.trigger("off", "{cron: '* * * * *', invokes: dump, enabled: false}");
    scratch.passes(
        "{at: 2026-03-25 04:00, expect: {runs: [{tool: backup, with: {date: 2026-03-24}}]}}",
    );
    scratch.passes(
        "{at: 2026-03-25 16:00, expect: {runs: [{tool: backup, trigger: tokyo, with: {date: 2026-03-26}}]}}",
    );
    scratch.passes("{at: 2026-03-25 04:01, expect: {runs: []}}");
    scratch.passes("{at: 2026-03-25 04:00, trigger: tokyo, expect: {runs: []}}");
    scratch.fails_with(
        "{at: 2026-03-25 04:00, expect: {runs: []}}",
        &["the triggers start other tools"],
    );
    scratch.fails_with(
        "{at: 2026-03-25 04:00, expect: {runs: [{tool: backup, with: {date: 2026-03-25}}]}}",
        &["date: 2026-03-25 | date: 2026-03-24"],
    );
    scratch.fails_with("at: 2026-03-25 04:00", &["does not say which tools"]);
    scratch.fails_with(
        "{at: 2026-03-25 04:00, expect: {runs: [backup], never: [copy]}}",
        &["dump was called"],
    );
    scratch.passes("{at: 2026-03-25 04:00, mocks: {dump: {error: full}}, expect: {runs: [{tool: backup, error: full}], never: [copy]}}");
    scratch.trigger("broken", "{cron: never, invokes: dump}");
    scratch.fails_with(
        "{at: 2026-03-25 04:01, expect: {runs: []}}",
        &["a trigger is broken"],
    );
    assert!(!scratch.exists("ran"));
}

#[test]
fn an_event_passes_the_filters_the_scope_and_the_gate() {
    let scratch = workspace();
    scratch.trigger(
        "alert",
        "{event: run.failed, event_filter: {tool_name: backup}, invokes: copy, scope: {file: '{{ event.error or 1 }}', host: a}}",
    );
    scratch.trigger("tidy", "{event: disk.full, invokes: wipe}");
    scratch.trigger(
        "inbox",
        "{watch: 'in/*.md', invokes: copy, scope: {host: a, file: '{{ event.name }}'}}",
    );
    scratch.passes(
        "{event: run.failed, payload: {tool_name: backup}, expect: {runs: [{tool: copy, with: {file: 1}}]}}",
    );
    scratch.passes("{event: run.failed, payload: {tool_name: dump}, expect: {runs: []}}");
    scratch.passes(
        "{event: file.created, payload: {path: in/a.md, name: a.md}, expect: {runs: [copy]}}",
    );
    scratch.passes(
        "{event: file.created, payload: {path: in/a.txt, name: a.txt}, expect: {runs: []}}",
    );
    scratch.fails_with(
        "{event: disk.full, expect: {runs: [wipe]}}",
        &["completed | awaiting_approval"],
    );
    scratch.trigger("tidy", "{event: disk.full, invokes: wipe, approve: [wipe]}");
    scratch.passes("{event: disk.full, expect: {runs: [wipe]}}");
    scratch.trigger("tidy", "{event: disk.full, invokes: backup}");
    scratch.fails_with(
        "{event: disk.full, expect: {runs: [backup]}}",
        &["`date` is required"],
    );
}

#[test]
fn a_webhook_is_called_by_its_triggers_name() {
    let scratch = workspace();
    scratch.trigger(
        "push",
        "{webhook: HOOK_SECRET, event_filter: {headers.x-kind: push}, invokes: backup}",
    );
    let test = |kind: &str, runs: &str| {
        format!(
            "{{trigger: push, payload: {{date: 2026-01-01}}, headers: {{X-Kind: {kind}}}, expect: {{runs: {runs}}}}}"
        )
    };
    scratch.passes(&test("push", "[{tool: backup, with: {date: 2026-01-01}}]"));
    scratch.passes(&test("ping", "[]"));
}
