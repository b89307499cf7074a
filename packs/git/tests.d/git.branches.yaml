name: lists the local branches
tool: git.branches
mocks: {git.branches: {}}
expect:
  command: [git, branch, --list, --no-color, --verbose]
---
name: adds the remotes' when asked
tool: git.branches
input: {remotes: true}
mocks: {git.branches: {}}
expect:
  command: {contains: --all}
