name: git.pull
display_name: Git pull
description: Fetches from a remote and fast-forwards the current branch. It fails rather than merge or rebase.
template_version: 1
tags: [git]
risk: write-local
timeout: 10m
requires: [git]
cwd: "{{ repo }}"
input_schema:
  type: object
  properties:
    repo: {type: string, minLength: 1, default: ., description: "The repository, relative to the workspace."}
    remote: {type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.-]*$", default: origin, description: A remote's name.}
    branch: {type: string, pattern: "^[^-+:][^:*]*$", description: The branch there. The upstream when left out.}
command: [git, pull, --ff-only, --no-rebase, --, "{{ remote }}", "{{ branch }}"]
