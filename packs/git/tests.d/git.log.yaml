name: keeps paths apart from revisions
tool: git.log
input: {revision: main..topic, limit: 3, paths: [main]}
mocks: {git.log: {}}
expect:
  command: [git, log, --no-color, --max-count=3, "--format=%h %as %an: %s", main..topic, --, main]
---
name: cannot be made to write a file
tool: git.log
input: {revision: --output=notes.md}
expect: {error: invalid input}
