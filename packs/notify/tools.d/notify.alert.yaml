name: notify.alert
display_name: Send an alert
description: Sends one message through the channels that you chose for alerts.
template_version: 1
tags: [notify]
risk: write-remote
requires_vars:
  notify_with: the channels for alerts, a list out of [webhook, ntfy, mail, desktop]
scope_keys: [title, message]
# One call for each, so that a misspelt channel does not cost the others.
steps:
  - tool: notify.send
    for_each: "{{ [vars.notify_with] if vars.notify_with is string else vars.notify_with }}"
    with: {channels: "{{ [item] }}"}
    parallel: 4
    on_failure: continue
result: "sent\n"
