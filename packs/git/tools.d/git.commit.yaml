name: git.commit
display_name: Git commit
description: Commits the given files, new ones included, or else what is staged.
template_version: 1
tags: [git]
risk: write-local
requires: [git]
cwd: "{{ repo }}"
input_schema:
  type: object
  properties:
    repo: {type: string, minLength: 1, default: ., description: "The repository, relative to the workspace."}
    message: {type: string, minLength: 1}
    paths: {type: array, items: {type: string, minLength: 1}, description: Only these. A dot means everything.}
  required: [message]
context:
  - {tool: git.add, if: paths, with: {repo: "{{ repo }}", paths: "{{ paths }}"}}
command: [git, commit, "--message={{ message }}", --, "{{ paths }}"]
