name: git.log
display_name: Git log
description: Commits, newest first, one a line with its hash, date, author and subject.
template_version: 1
tags: [git]
risk: read-local
requires: [git]
cwd: "{{ repo }}"
input_schema:
  type: object
  properties:
    repo: {type: string, minLength: 1, default: ., description: "The repository, relative to the workspace."}
    revision: {type: string, pattern: "^[^-]", description: "A branch or a range, such as main..topic."}
    limit: {type: integer, minimum: 1, default: 20}
    paths: {type: array, items: {type: string, minLength: 1}, description: Only commits that touch these.}
command: [git, log, --no-color, "--max-count={{ limit }}", "--format=%h %as %an: %s", "{{ revision }}", --, "{{ paths }}"]
