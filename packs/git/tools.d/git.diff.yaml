name: git.diff
display_name: Git diff
description: The changes that are not staged yet, those that are, or those since a revision, as a patch.
template_version: 1
tags: [git]
risk: read-local
requires: [git]
cwd: "{{ repo }}"
input_schema:
  type: object
  properties:
    repo: {type: string, minLength: 1, default: ., description: "The repository, relative to the workspace."}
    revision: {type: string, pattern: "^[^-]", description: "A commit or a range, such as HEAD~3 or main..topic."}
    staged: {type: boolean, default: false}
    paths: {type: array, items: {type: string, minLength: 1}, description: Only these files or folders.}
command: [git, diff, --no-color, --no-ext-diff, "{{ '--staged' if staged }}", "{{ revision }}", --, "{{ paths }}"]
