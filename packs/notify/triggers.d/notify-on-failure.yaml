name: notify-on-failure
description: Tells you when a run fails, times out or is cut off, at most once an hour for each job.
template_version: 3
event: run.failed
# An alert that fails is tried again, and is no reason for another.
unless: {tool_name: [notify.run, notify.alert]}
invokes: notify.run
scope:
  # The lengths keep the message within what Discord and ntfy show.
  error: |-
    {{ (event.error or event.status)[:300] }}
    {%- if event.trigger_name != 'manual' %}
    Trigger: {{ event.trigger_name }}{% if event.scheduled_for %}, for {{ event.scheduled_for }}{% endif %}
    {%- endif %}
    {%- if event.failed_step | default(none) %}
    Failed step: {{ event.failed_step }}
    {%- endif %}
    {%- if event.changed | default(none) %}
    Changed since its last success: {{ event.changed[:300] }}
    {%- endif %}
    {%- if event.held_back | default(0) %}
    Failures held back since the last alert: {{ event.held_back }}
    {%- endif %}
    {%- if (event.log_tail | default('')) not in (event.error or '')[:300] %}
    The end of its log:
    {{ event.log_tail[-1000:] }}
    {%- endif %}
throttle: 1h
retry_for: 12h
