name: tries again while the server is busy
tool: web.fetch
input: {url: "http://site.test/a?b=c%20d"}
mocks:
  web.fetch:
    - response: {status: 503}
    - response: {body: {ok: true}}
expect:
  request: {method: GET, url: "http://site.test/a?b=c%20d"}
  attempts: 2
  output: {ok: true}
---
name: reads no local file
tool: web.fetch
input: {url: "file:///notes.md"}
expect: {error: invalid input}
