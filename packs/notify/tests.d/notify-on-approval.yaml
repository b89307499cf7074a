name: passes on the parked run
trigger: notify-on-approval
event: run.awaiting_approval
payload: {run_id: abc, tool_name: deploy, status: awaiting_approval}
vars: {notify_with: [desktop]}
expect:
  runs: [{tool: notify.run, with: {run_id: abc, status: awaiting_approval}}]
