name: notify.ntfy
display_name: Notify through ntfy
description: Publishes a message to your ntfy topic, as plain text.
template_version: 1
tags: [notify]
risk: write-remote
# Whoever knows a topic's name can read it, so its address is a secret.
secrets: [NOTIFY_NTFY_URL]
optional_secrets: [NOTIFY_NTFY_TOKEN]
retry: 3
input_schema:
  type: object
  properties:
    message: {type: string, minLength: 1}
    title: {type: string, minLength: 1, maxLength: 200, default: tools}
  required: [message]
url: "{{ secrets.NOTIFY_NTFY_URL }}"
# Unlike a header, the query can carry any letter.
params: {title: "{{ title }}"}
headers:
  Content-Type: text/plain; charset=utf-8
  Authorization: "{{ ('Bearer ' ~ secrets.NOTIFY_NTFY_TOKEN) if secrets.NOTIFY_NTFY_TOKEN else none }}"
body: "{{ message }}"
result: "sent\n"
