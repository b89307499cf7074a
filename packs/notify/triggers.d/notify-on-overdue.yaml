name: notify-on-overdue
description: Tells you when a trigger lacks a success that it expects.
template_version: 2
event: trigger.overdue
invokes: notify.alert
scope:
  title: "{{ event.trigger_name }}: overdue"
  message: |-
    A success of {{ event.tool_name }} is expected
    {%- if event.scheduled_for | default(none) %} within {{ event.expect_success_within }} of {{ event.scheduled_for }}
    {%- else %} every {{ event.expect_success_every }}{% endif %}. {{ ('The last was at ' ~ event.last_success_at) if event.last_success_at else 'It has had none' }}.
    tools triggers show {{ event.trigger_name }}
retry_for: 12h
