name: notify.webhook
display_name: Notify a webhook
description: Posts a message to your webhook as JSON, under each of the keys that chat services commonly read.
template_version: 1
tags: [notify]
risk: write-remote
# Whoever has such an address can post to it, so it is a secret.
secrets: [NOTIFY_WEBHOOK_URL]
retry: 3
input_schema:
  type: object
  properties:
    message: {type: string, minLength: 1}
    title: {type: string, minLength: 1, maxLength: 200, default: tools}
  required: [message]
url: "{{ secrets.NOTIFY_WEBHOOK_URL }}"
json:
  title: "{{ title }}"
  message: "{{ message }}"
  # Slack takes <!channel> and the like for commands.
  text: "{{ (title ~ '\\n' ~ message) | replace('&', '&amp;') | replace('<', '&lt;') | replace('>', '&gt;') }}"
  content: "{{ (title ~ '\\n' ~ message)[:2000] }}"
  allowed_mentions: {parse: []}
result: "sent\n"
