name: tells of the error and the step
trigger: notify-on-failure
event: run.failed
payload: {run_id: abc, tool_name: backup, trigger_name: nightly, status: failed, error: disk full, failed_step: dump, log_tail: ""}
vars: {notify_with: [desktop]}
expect:
  runs: [{tool: notify.run, with: {tool_name: backup, error: {contains: [disk full, "Failed step: dump"]}}}]
---
name: an alert that fails is no reason for another
trigger: notify-on-failure
event: run.failed
payload: {tool_name: notify.alert}
expect: {runs: []}
