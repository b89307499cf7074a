name: ops.history
display_name: List runs
description: >-
  Lists runs, newest first and without their output. Give the status failed,timed_out,interrupted to find
  what went wrong.
template_version: 1
tags: [ops]
mode: ops
operation: history
risk: read-local
input_schema:
  type: object
  properties:
    tool: {type: string, description: Only this tool's runs.}
    status: {type: string, description: "One, or several with commas, such as failed,timed_out."}
    since: {type: string, description: "A time or an age, such as 2026-03-01 or 12h."}
    until: {type: string, description: Only runs before this time.}
    all: {type: boolean, default: false, description: Also the calls that runs made.}
    limit: {type: integer, minimum: 1, maximum: 1000, default: 20}
    before: {type: string, description: "For the next page, the id of the last run of this one."}
