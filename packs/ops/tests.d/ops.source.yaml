name: gives a definition as it is written
tool: ops.source
input: {name: ops.log}
expect: {output: {contains: {text: {contains: "operation: log"}}}}
