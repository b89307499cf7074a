name: a path cannot pass for an option
tool: docs.markdown
input: {path: -o.md}
mocks: {docs.markdown: {}}
expect:
  command: {contains: [--sandbox, ./-o.md]}
