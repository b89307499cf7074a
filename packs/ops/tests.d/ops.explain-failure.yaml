name: leaves a card that names the run
tool: ops.explain-failure
input: {run_id: abcdef12}
mocks:
  ops.run: {output: {run_id: abcdef1234567890, tool_name: backup, status: timed_out}}
  ops.log: {output: {lines: [disk full]}}
  ops.diff: {error: no other run}
  ops.explain-failure: {replies: [The disk is full.]}
expect:
  card: {contains: ["# backup: timed out", The disk is full., tools runs show abcdef12]}
