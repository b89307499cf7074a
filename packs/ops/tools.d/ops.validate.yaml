name: ops.validate
display_name: Check definitions
description: >-
  Lists the errors and warnings of the whole workspace, or of one definition. With a text, it checks that
  in place of the definition, and writes nothing.
template_version: 1
tags: [ops]
mode: ops
operation: validate
risk: read-local
input_schema:
  type: object
  properties:
    name: {type: string, description: The tool or trigger. All of them by default.}
    kind: {type: string, enum: [tool, trigger], default: tool}
    text: {type: string, description: The whole YAML to try. It needs a name.}
