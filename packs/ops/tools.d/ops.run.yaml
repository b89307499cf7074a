name: ops.run
display_name: Show a run
description: >-
  Gives the record of a run: its input, output, error, steps and calls. It starts nothing. Long texts are cut,
  and of many calls only those that did not complete are listed.
template_version: 1
tags: [ops]
mode: ops
operation: run
risk: read-local
positional: [run_id]
input_schema:
  type: object
  required: [run_id]
  properties:
    run_id: {type: string, minLength: 1, description: "A run's id or its start, or a tool's name for its latest run."}
