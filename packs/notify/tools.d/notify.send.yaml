name: notify.send
display_name: Notify
description: Sends one message through each of the given channels.
template_version: 1
tags: [notify]
risk: write-remote
input_schema:
  type: object
  properties:
    channels: {type: array, minItems: 1, items: {enum: [webhook, mail, desktop]}}
    title: {type: string, minLength: 1}
    message: {type: string}
  required: [channels, title, message]
scope_keys: [title, message]
steps:
  - {tool: notify.webhook, if: "'webhook' in channels"}
  - {tool: notify.mail, if: "'mail' in channels"}
  - {tool: notify.desktop, if: "'desktop' in channels"}
result: "sent by {{ channels | join(', ') }}\n"
