name: notify.budget
display_name: Notify about the budget
description: Tells you that the budget for models is used up.
template_version: 1
tags: [notify]
risk: write-remote
requires_vars:
  notify_with: the channels for alerts, a list out of [webhook, ntfy, mail, desktop]
scope_keys: [period, message]
steps:
  - tool: notify.send
    with:
      channels: "{{ [vars.notify_with] if vars.notify_with is string else vars.notify_with }}"
      title: No more is sent to paid models
      message: |-
        {{ message }}
        Raise budget.{{ period }} in tools.yaml, or wait for the next {{ period }}.
