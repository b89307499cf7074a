name: ops.write
display_name: Propose a definition
description: >-
  Proposes a new tool or trigger, or a new text for one. It is validated, and is written only once the user
  has seen the difference and approved it. Keep the comments that the text has.
template_version: 1
tags: [ops]
mode: ops
operation: write
risk: destructive-local
# Two proposals that are approved at once must not both find the file unchanged.
lock: ops.write
input_schema:
  type: object
  required: [name, text]
  properties:
    name: {type: string}
    kind: {type: string, enum: [tool, trigger], default: tool}
    text: {type: string, minLength: 1, description: The whole YAML of the definition.}
    etag: {type: string, description: "From ops.source. Leave it out only for a new definition."}
