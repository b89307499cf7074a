name: ops.source
display_name: Read a definition
description: >-
  Gives the YAML of a tool or a trigger, with its file and the etag that ops.write needs.
template_version: 1
tags: [ops]
mode: ops
operation: source
risk: read-local
positional: [name]
input_schema:
  type: object
  required: [name]
  properties:
    name: {type: string}
    kind: {type: string, enum: [tool, trigger], default: tool}
