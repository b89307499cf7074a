name: docs.html
display_name: Text of an HTML file
description: The text of a saved web page, without its markup, scripts and styles.
template_version: 1
tags: [docs]
risk: read-local
requires: [pandoc]
timeout: 5m
input_schema:
  type: object
  properties:
    path: {type: string, pattern: "\\.(html|htm|xhtml|HTML|HTM)$", description: Relative to the workspace.}
  required: [path]
# Without the `./`, a path could pass for an option or an address.
command: [pandoc, --sandbox, --from=html, --to=plain, --wrap=none, "{{ '' if path is startingwith '/' else './' }}{{ path }}"]
