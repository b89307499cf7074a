name: notify.run
display_name: Notify about a run
description: Tells you that a run failed or waits for approval, and what to type about it.
template_version: 1
tags: [notify]
risk: write-remote
requires_vars:
  notify_with: the channels for alerts, a list out of [webhook, mail, desktop]
scope_keys: [run_id, tool_name, status]
input_schema:
  type: object
  properties:
    error: {type: string}
steps:
  - tool: notify.send
    with:
      channels: "{{ [vars.notify_with] if vars.notify_with is string else vars.notify_with }}"
      title: "{{ tool_name }}: {{ status | replace('_', ' ') }}"
      message: |-
        {% if error %}{{ error[:1500] }}
        {% endif %}tools {{ 'approve' if status == 'awaiting_approval' else 'runs show' }} {{ run_id }}
