name: git.status
display_name: Git status
description: The branch, and each changed or untracked file, in git's short format.
template_version: 1
tags: [git]
risk: read-local
requires: [git]
cwd: "{{ repo }}"
input_schema:
  type: object
  properties:
    repo: {type: string, minLength: 1, default: ., description: "The repository, relative to the workspace."}
command: [git, --no-optional-locks, status, --short, --branch]
