name: allows for a trigger that has never succeeded
trigger: notify-on-overdue
event: trigger.overdue
payload: {tool_name: backup, trigger_name: nightly, expect_success_every: 26h}
vars: {notify_with: [desktop]}
expect:
  runs: [{tool: notify.alert, with: {message: {contains: It has had none}}}]
