name: explain-on-failure
description: Has a model explain each run that fails, and leave a card.
template_version: 1
# It sends logs to your model, once for each failure. For a job that can fail often, add `throttle: 1h`.
enabled: false
event: run.failed
unless:
  tool_name:
    [ops.explain-failure, ops.status, ops.history, ops.run, ops.log, ops.diff, ops.source, ops.schema, ops.validate, ops.write]
invokes: ops.explain-failure
