name: starts at the current commit unless it is given one
tool: git.branch
input: {name: topic}
mocks: {git.branch: {}}
expect:
  command: [git, branch, --, topic]
---
name: cannot be made to delete
tool: git.branch
input: {name: -D, start: main}
expect: {error: invalid input}
