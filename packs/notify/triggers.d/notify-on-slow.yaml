name: notify-on-slow
description: Tells you when a trigger's run goes on for far longer than usual, at most once an hour for each job.
template_version: 1
event: run.slow
unless: {tool_name: [notify.run, notify.alert]}
invokes: notify.alert
scope:
  title: "{{ event.trigger_name }}: slow"
  message: |-
    {{ event.tool_name }} has been running for {{ (event.running_seconds // 60) | int }} minutes. It usually takes
    {%- if event.usual_seconds < 120 %} {{ event.usual_seconds | round | int }} seconds{% else %} {{ (event.usual_seconds // 60) | int }} minutes{% endif %}.
    tools runs logs {{ event.run_id }}
throttle: 1h
retry_for: 12h
