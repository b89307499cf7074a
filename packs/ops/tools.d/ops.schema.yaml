name: ops.schema
display_name: Show the fields of a definition
description: >-
  Gives the JSON Schema of a kind of file, with what each field does. Read it before you write a definition.
template_version: 1
tags: [ops]
mode: ops
operation: schema
risk: pure
input_schema:
  type: object
  properties:
    subject: {type: string, enum: [tool, trigger, settings, test], default: tool}
    field: {type: string, description: "One field in full, such as steps or retry."}
