name: keeps paths apart from revisions
tool: git.diff
input: {staged: true, paths: [main]}
mocks: {git.diff: {}}
expect:
  command: [git, diff, --no-color, --no-ext-diff, --staged, --, main]
