name: finds no failure where nothing has run
tool: ops.history
input: {status: failed}
expect: {output: []}
