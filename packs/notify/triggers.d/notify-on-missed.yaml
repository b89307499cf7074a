name: notify-on-missed
description: Tells you when a trigger's slots are passed over, at most once an hour for each.
template_version: 1
event: trigger.missed
invokes: notify.alert
scope:
  title: "{{ event.trigger_name }}: missed"
  message: |-
    {{ event.tool_name }} did not run for {{ event.scheduled_for }}{% if event.count > 1 %} and {{ event.count - 1 }} more{% endif %}: {{ event.reason }}.
    tools triggers show {{ event.trigger_name }}
throttle: 1h
retry_for: 12h
