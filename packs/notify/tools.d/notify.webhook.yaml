name: notify.webhook
display_name: Notify a webhook
description: Posts a message to your webhook as JSON, under each of the keys that chat services commonly read.
template_version: 2
tags: [notify]
risk: write-remote
# Whoever has such an address can post to it, so it is a secret.
secrets: [NOTIFY_WEBHOOK_URL]
retry: 3
# An alert that comes twice is better than none.
idempotent: true
input_schema:
  type: object
  properties:
    message: {type: string, minLength: 1}
    title: {type: string, minLength: 1, default: tools}
  required: [message]
url: "{{ secrets.NOTIFY_WEBHOOK_URL }}"
# Slack reads `text`, and takes <!channel> and the like for commands. Discord reads 2,000 letters of `content`.
# Google Chat, whose addresses have /v1/spaces/, reads `text` and refuses any other key.
json: >-
  {{ dict(
    {} if '/v1/spaces/' in secrets.NOTIFY_WEBHOOK_URL else {
      'title': title[:200],
      'message': message | cut_to_bytes(16000),
      'content': (title[:200] ~ '\n' ~ message)[:2000],
      'allowed_mentions': {'parse': []},
    },
    text=(title[:200] ~ '\n' ~ message[:4000])
      | replace('&', '&amp;') | replace('<', '&lt;') | replace('>', '&gt;') | cut_to_bytes(4000)
  ) }}
result: "sent\n"
