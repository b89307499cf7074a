name: git.checkout
display_name: Switch git branch
description: Switches to a branch. It fails rather than lose a change that is not committed.
template_version: 1
tags: [git]
risk: write-local
requires: [git]
cwd: "{{ repo }}"
input_schema:
  type: object
  properties:
    repo: {type: string, minLength: 1, default: ., description: "The repository, relative to the workspace."}
    branch: {type: string, pattern: "^[^-]"}
  required: [branch]
# `git checkout NAME` would throw away the changes to a file of that name.
command: [git, switch, --quiet, --no-overwrite-ignore, "{{ branch }}"]
