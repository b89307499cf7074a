name: git.branches
display_name: Git branches
description: The branches with their latest commits. A star marks the current one.
template_version: 1
tags: [git]
risk: read-local
requires: [git]
cwd: "{{ repo }}"
input_schema:
  type: object
  properties:
    repo: {type: string, minLength: 1, default: ., description: "The repository, relative to the workspace."}
    remotes: {type: boolean, default: false, description: The remotes' branches too.}
command: [git, branch, --list, --no-color, --verbose, "{{ '--all' if remotes }}"]
