name: switches, which never restores a file of that name
tool: git.checkout
input: {branch: README.md}
mocks: {git.checkout: {}}
expect:
  command: [git, switch, --quiet, --no-overwrite-ignore, README.md]
---
name: cannot be made to discard changes
tool: git.checkout
input: {branch: --discard-changes}
expect: {error: invalid input}
