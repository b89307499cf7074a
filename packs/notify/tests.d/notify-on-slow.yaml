name: gives both times
trigger: notify-on-slow
event: run.slow
payload: {run_id: abc, tool_name: backup, trigger_name: nightly, running_seconds: 1900.5, usual_seconds: 610.2}
vars: {notify_with: [desktop]}
expect:
  runs: [{tool: notify.alert, with: {message: {contains: "running for 31 minutes. It usually takes 10 minutes."}}}]
