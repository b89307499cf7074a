name: notify.run
display_name: Notify about a run
description: Tells you that a run failed or waits for approval, and what to type about it.
template_version: 2
tags: [notify]
risk: write-remote
scope_keys: [run_id, tool_name, status]
input_schema:
  type: object
  properties:
    error: {type: string}
steps:
  - tool: notify.alert
    with:
      title: "{{ tool_name }}: {{ status | replace('_', ' ') }}"
      message: |-
        {% if error %}{{ error[:1800] }}
        {% endif %}tools {{ 'approve' if status == 'awaiting_approval' else 'runs show' }} {{ run_id }}
