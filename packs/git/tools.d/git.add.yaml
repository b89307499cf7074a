name: git.add
display_name: Stage files in git
description: Stages files, new ones included, for the next commit.
template_version: 1
tags: [git]
risk: write-local
requires: [git]
cwd: "{{ repo }}"
input_schema:
  type: object
  properties:
    repo: {type: string, minLength: 1, default: ., description: "The repository, relative to the workspace."}
    paths: {type: array, minItems: 1, items: {type: string, minLength: 1}}
  required: [paths]
command: [git, add, --, "{{ paths }}"]
