name: tells what is running
tool: ops.status
expect: {output: {contains: {running: {contains: {tool_name: ops.status}}}}}
