name: ops.diff
display_name: Compare two runs
description: >-
  Says what changed between a run and a successful one of its tool: the input, the settings, the definitions,
  the steps, and the lines that are new in the log.
template_version: 1
tags: [ops]
mode: ops
operation: diff
risk: read-local
positional: [run_id]
input_schema:
  type: object
  required: [run_id]
  properties:
    run_id: {type: string, minLength: 1, description: "A run's id or its start, or a tool's name for its latest run."}
    other: {type: string, minLength: 1, description: The run to compare with. The last success by default.}
