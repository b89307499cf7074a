name: a misspelt channel does not cost the others
tool: notify.alert
input: {title: Disk, message: Full}
vars: {notify_with: [emial, desktop]}
mocks: {notify.desktop: {}}
expect:
  error: emial
  called: [{tool: notify.desktop, with: {title: Disk, message: Full}, status: completed}]
---
name: takes one channel without a list
tool: notify.alert
input: {title: Disk, message: Full}
vars: {notify_with: ntfy}
mocks: {notify.ntfy: {}}
expect: {calls: [notify.ntfy]}
