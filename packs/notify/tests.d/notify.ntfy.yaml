name: sends a token only when there is one
tool: notify.ntfy
input: {title: Grüße, message: Full}
env: {NOTIFY_NTFY_URL: "https://ntfy.test/topic"}
mocks: {notify.ntfy: {response: {}}}
expect:
  request:
    url: https://ntfy.test/topic?title=Gr%C3%BC%C3%9Fe
    headers: {content-type: text/plain; charset=utf-8}
    body: Full
