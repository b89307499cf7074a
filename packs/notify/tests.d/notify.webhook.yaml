name: a message cannot call a whole channel
tool: notify.webhook
input: {title: Disk, message: <!channel>}
mocks: {notify.webhook: {response: {status: 204}}}
expect:
  request: {json: {contains: {text: "Disk\n&lt;!channel&gt;", allowed_mentions: {parse: []}}}}
