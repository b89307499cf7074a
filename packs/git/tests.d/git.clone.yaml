name: passes only the options that are given
tool: git.clone
input: {url: "https://git.test/a", directory: a, depth: 1}
mocks: {git.clone: {}}
expect:
  command: [git, -c, protocol.ext.allow=never, clone, --quiet, --depth=1, --, "https://git.test/a", a]
---
name: brings no definitions along
tool: git.clone
input: {url: "https://git.test/a", directory: tools.d/a}
expect: {error: invalid input}
