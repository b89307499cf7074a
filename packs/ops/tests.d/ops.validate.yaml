name: finds the fault in a text
tool: ops.validate
input: {name: a-new-tool, text: "scirpt: echo"}
expect: {output: {contains: {valid: false}}}
