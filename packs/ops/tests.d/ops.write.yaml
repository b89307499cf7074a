name: waits for a person
tool: ops.write
input: {name: a-new-tool, text: "script: echo"}
expect: {status: awaiting_approval}
