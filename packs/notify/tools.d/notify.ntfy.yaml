name: notify.ntfy
display_name: Notify through ntfy
description: Publishes a message to your ntfy topic, as plain text.
template_version: 2
tags: [notify]
risk: write-remote
# Whoever knows a topic's name can read it, so its address is a secret.
secrets: [NOTIFY_NTFY_URL]
optional_secrets: [NOTIFY_NTFY_TOKEN]
retry: 3
# An alert that comes twice is better than none.
idempotent: true
input_schema:
  type: object
  properties:
    message: {type: string, minLength: 1}
    title: {type: string, minLength: 1, default: tools}
  required: [message]
url: "{{ secrets.NOTIFY_NTFY_URL }}"
# Unlike a header, the query can carry any letter.
params: {title: "{{ title | cut_to_bytes(250) }}"}
headers:
  Content-Type: text/plain; charset=utf-8
  Authorization: "{{ ('Bearer ' ~ secrets.NOTIFY_NTFY_TOKEN) if secrets.NOTIFY_NTFY_TOKEN else none }}"
# From 4,096 bytes on, ntfy makes a message an attachment, or refuses it.
body: "{{ message | cut_to_bytes(4000) }}"
result: "sent\n"
