name: only fast-forwards to the upstream
tool: git.pull
mocks: {git.pull: {}}
expect:
  command: [git, pull, --ff-only, --no-rebase, --, origin]
---
name: cannot be made to overwrite a local branch
tool: git.pull
input: {branch: "topic:main"}
expect: {error: invalid input}
---
name: takes a remote's name, and no address
tool: git.pull
input: {remote: "https://git.test/a"}
expect: {error: invalid input}
