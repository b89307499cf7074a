name: notify.send
display_name: Notify
description: Sends one message through each of the given channels.
template_version: 2
tags: [notify]
risk: write-remote
input_schema:
  type: object
  properties:
    channels: {type: array, minItems: 1, items: {enum: [webhook, ntfy, mail, desktop]}}
    title: {type: string, minLength: 1}
    message: {type: string}
  required: [channels, title, message]
scope_keys: [title, message]
steps:
  - {tool: notify.webhook, if: "'webhook' in channels", needs: [], on_failure: continue}
  - {tool: notify.ntfy, if: "'ntfy' in channels", needs: [], on_failure: continue}
  - {tool: notify.mail, if: "'mail' in channels", needs: [], on_failure: continue}
  - {tool: notify.desktop, if: "'desktop' in channels", needs: [], on_failure: continue}
result: "sent by {{ channels | join(', ') }}\n"
