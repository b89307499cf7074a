name: a path cannot pass for an address
tool: docs.html
input: {path: "http://site.test/a.html"}
mocks: {docs.html: {}}
expect:
  command: {contains: [--sandbox, "./http://site.test/a.html"]}
