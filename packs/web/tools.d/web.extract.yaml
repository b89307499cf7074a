name: web.extract
display_name: Text of a web page
description: Gets a web page and gives its text, without markup, scripts and styles.
template_version: 1
tags: [web]
risk: read-remote
requires: [pandoc]
timeout: 5m
input_schema:
  type: object
  properties:
    url: {type: string, pattern: "^https?://", description: The page's address.}
    links: {type: boolean, default: false, description: "Give Markdown, which keeps the links."}
  required: [url]
context:
  - {id: page, tool: web.fetch, with: {url: "{{ url }}"}}
# Without --sandbox, pandoc would fetch whatever a page's frames name, local files included.
command: [pandoc, --sandbox, --quiet, --from=html, "--to={{ 'gfm-raw_html' if links else 'plain' }}", --wrap=none]
stdin: "{{ context.page }}"
