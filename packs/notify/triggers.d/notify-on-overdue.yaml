name: notify-on-overdue
description: Tells you when a trigger has had no success within its expect_success_every.
template_version: 1
event: trigger.overdue
invokes: notify.alert
scope:
  title: "{{ event.trigger_name }}: overdue"
  message: |-
    A success of {{ event.tool_name }} is expected every {{ event.expect_success_every }}. {{ ('The last was at ' ~ event.last_success_at) if event.last_success_at else 'It has had none' }}.
    tools triggers show {{ event.trigger_name }}
retry_for: 12h
