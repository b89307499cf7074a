name: a channel that fails does not cost the others
tool: notify.send
input: {channels: [webhook, desktop], title: Disk, message: Full}
mocks: {notify.webhook: {error: refused}, notify.desktop: {}}
expect:
  error: refused
  calls: [notify.webhook, {tool: notify.desktop, status: completed}]
