name: docs.markdown
display_name: Text of a Markdown file
description: The text of a Markdown file, without its markup.
template_version: 1
tags: [docs]
risk: read-local
requires: [pandoc]
timeout: 5m
input_schema:
  type: object
  properties:
    path: {type: string, pattern: "\\.(md|markdown|mdx|txt|MD)$", description: Relative to the workspace.}
  required: [path]
# Without the `./`, a path could pass for an option or an address.
command: [pandoc, --sandbox, --from=gfm, --to=plain, --wrap=none, "{{ '' if path is startingwith '/' else './' }}{{ path }}"]
