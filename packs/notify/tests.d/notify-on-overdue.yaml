name: allows for a trigger that has never succeeded
trigger: notify-on-overdue
event: trigger.overdue
payload: {tool_name: backup, trigger_name: nightly, expect_success_every: 26h}
vars: {notify_with: [desktop]}
expect:
  runs: [{tool: notify.alert, with: {message: {contains: It has had none}}}]
---
name: names the slot that has had no success
trigger: notify-on-overdue
event: trigger.overdue
payload: {tool_name: backup, trigger_name: nightly, expect_success_within: 1h, scheduled_for: 2026-03-20}
vars: {notify_with: [desktop]}
expect:
  runs: [{tool: notify.alert, with: {message: {contains: is expected within 1h of 2026-03-20.}}}]
