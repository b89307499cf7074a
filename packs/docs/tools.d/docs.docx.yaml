name: docs.docx
display_name: Text of a Word document
description: The text of a .docx file.
template_version: 1
tags: [docs]
risk: read-local
requires: [pandoc]
timeout: 5m
input_schema:
  type: object
  properties:
    path: {type: string, pattern: "\\.(docx|DOCX)$", description: Relative to the workspace.}
  required: [path]
# Without the `./`, a path could pass for an option or an address.
command: [pandoc, --sandbox, --from=docx, --to=plain, --wrap=none, "{{ '' if path is startingwith '/' else './' }}{{ path }}"]
