name: web.fetch
display_name: Fetch a web address
description: Gets an address and gives the body as it came, or parsed where it is JSON. For a page's text use web.extract.
template_version: 1
tags: [web]
risk: read-remote
retry: 3
input_schema:
  type: object
  properties:
    url: {type: string, pattern: "^https?://", description: An http or https address.}
  required: [url]
url: "{{ url }}"
