name: takes no path for an option
tool: git.add
input: {paths: [--force, a b]}
mocks: {git.add: {}}
expect:
  command: [git, add, --, --force, a b]
