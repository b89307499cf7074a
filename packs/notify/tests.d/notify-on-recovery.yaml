name: counts the failures
trigger: notify-on-recovery
event: run.recovered
payload: {run_id: abc, tool_name: backup, trigger_name: nightly, failures: 2, failing_since: 2026-03-20}
vars: {notify_with: [desktop]}
expect:
  runs: [{tool: notify.alert, with: {message: {contains: "nightly works again, after 2 failures"}}}]
