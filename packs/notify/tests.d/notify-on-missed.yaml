name: counts the other slots
trigger: notify-on-missed
event: trigger.missed
payload: {tool_name: backup, trigger_name: nightly, scheduled_for: 2026-03-20, count: 3, reason: asleep}
vars: {notify_with: [desktop]}
expect:
  runs: [{tool: notify.alert, with: {message: {contains: "and 2 more: asleep"}}}]
