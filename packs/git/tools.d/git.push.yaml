name: git.push
display_name: Git push
description: Pushes a branch to the branch of that name on a remote. It never forces or deletes.
template_version: 1
tags: [git]
risk: write-remote
timeout: 10m
requires: [git]
cwd: "{{ repo }}"
input_schema:
  type: object
  properties:
    repo: {type: string, minLength: 1, default: ., description: "The repository, relative to the workspace."}
    remote: {type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.-]*$", default: origin, description: A remote's name.}
    # In a refspec, `+` forces and `:` can delete.
    branch: {type: string, pattern: "^[^-+:][^:*]*$", default: HEAD}
command: [git, push, --porcelain, --set-upstream, --, "{{ remote }}", "{{ branch }}"]
