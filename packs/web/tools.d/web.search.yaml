name: web.search
display_name: Search the web
description: Searches the web through your SearXNG endpoint, and gives the best results first.
template_version: 1
tags: [web]
risk: read-remote
requires_vars:
  search_url: a SearXNG search address with JSON turned on, such as http://127.0.0.1:8888/search
optional_secrets: [SEARCH_API_KEY]
retry: 3
input_schema:
  type: object
  properties:
    query: {type: string, minLength: 1}
    limit: {type: integer, minimum: 1, maximum: 50, default: 8}
  required: [query]
output_schema:
  type: array
  items:
    type: object
    properties: {title: {type: string}, url: {type: string}, content: {type: string}}
    required: [title, url, content]
url: "{{ vars.search_url }}"
params: {q: "{{ query }}", format: json}
headers: {Authorization: "{{ ('Bearer ' ~ secrets.SEARCH_API_KEY) if secrets.SEARCH_API_KEY }}"}
output: json
result: "{{ response.body.results[:limit] | pick(title='', url='', content='') }}"
