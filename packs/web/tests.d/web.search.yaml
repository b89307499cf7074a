name: keeps the first results, each with the same fields
tool: web.search
input: {query: a & b, limit: 1}
vars: {search_url: "http://search.test/search"}
env: {SEARCH_API_KEY: key}
mocks:
  web.search:
    response: {body: {results: [{title: One, url: "http://one.test", score: 1}, {title: Two}]}}
expect:
  request: {url: "http://search.test/search?q=a%20%26%20b&format=json", headers: {authorization: Bearer key}}
  output: [{title: One, url: "http://one.test", content: ""}]
