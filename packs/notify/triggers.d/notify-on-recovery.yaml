name: notify-on-recovery
description: Tells you when a job that was failing or overdue has succeeded.
template_version: 1
event: run.recovered
unless: {tool_name: [notify.run, notify.alert]}
invokes: notify.alert
scope:
  title: "{{ event.tool_name }}: recovered"
  message: |-
    {{ event.tool_name if event.trigger_name == 'manual' else event.trigger_name }} works again
    {%- if event.failures %}, after {{ event.failures }} {{ 'failure' if event.failures == 1 else 'failures' }} since {{ event.failing_since }}{% endif %}.
    tools runs show {{ event.run_id }}
throttle: 1h
retry_for: 12h
