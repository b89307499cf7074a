name: adds the paths that it is given, and only those
tool: git.commit
input: {message: --amend, paths: [-a]}
mocks: {git.add: {}, git.commit: {}}
expect:
  calls: [{tool: git.add, command: [git, add, --, -a]}]
  command: [git, commit, --message=--amend, --, -a]
---
name: adds nothing without paths
tool: git.commit
input: {message: Fix}
mocks: {git.commit: {}}
expect: {calls: []}
