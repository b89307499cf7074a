name: git.branch
display_name: Create a git branch
description: Creates a branch, without switching to it.
template_version: 1
tags: [git]
risk: write-local
requires: [git]
cwd: "{{ repo }}"
input_schema:
  type: object
  properties:
    repo: {type: string, minLength: 1, default: ., description: "The repository, relative to the workspace."}
    name: {type: string, pattern: "^[^-]"}
    start: {type: string, pattern: "^[^-]", description: The commit that it starts at. The current one when left out.}
  required: [name]
command: [git, branch, --, "{{ name }}", "{{ start }}"]
