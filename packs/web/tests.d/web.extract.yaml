name: converts the page with no reach of its own
tool: web.extract
input: {url: "https://site.test", links: true}
mocks: {web.fetch: {output: <p>Hello</p>}, web.extract: {}}
expect:
  command: {contains: [--sandbox, --to=gfm-raw_html]}
  stdin: <p>Hello</p>
