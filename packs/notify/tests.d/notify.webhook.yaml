name: a message cannot call a whole channel
tool: notify.webhook
input: {title: Disk, message: <!channel>}
mocks: {notify.webhook: {response: {status: 204}}}
expect:
  request: {json: {contains: {text: "Disk\n&lt;!channel&gt;", allowed_mentions: {parse: []}}}}
---
name: Google Chat gets only the key that it knows
tool: notify.webhook
input: {title: Disk, message: Full}
env: {NOTIFY_WEBHOOK_URL: "https://chat.test/v1/spaces/A/messages"}
mocks: {notify.webhook: {response: {}}}
expect:
  request: {json: {text: "Disk\nFull"}}
