name: cannot be made to force
tool: git.push
input: {branch: +main}
expect: {error: invalid input}
