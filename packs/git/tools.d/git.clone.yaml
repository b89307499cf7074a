name: git.clone
display_name: Git clone
description: Copies a repository into a new folder.
template_version: 1
tags: [git]
risk: write-local
requires: [git]
timeout: 30m
input_schema:
  type: object
  properties:
    url: {type: string, pattern: "^[^-]", description: The repository's address or path.}
    directory:
      type: string
      pattern: "^[^-]"
      # A repository cloned there would bring tools and triggers of its own.
      not: {pattern: "(tools|triggers)\\.d"}
      description: The new folder, relative to the workspace.
    branch: {type: string, pattern: "^[^-]"}
    depth: {type: integer, minimum: 1, description: Only this many of the latest commits.}
  required: [url, directory]
command:
  - git
  - -c
  - protocol.ext.allow=never
  - clone
  - --quiet
  - "{{ ('--branch=' ~ branch) if branch }}"
  - "{{ ('--depth=' ~ depth) if depth }}"
  - --
  - "{{ url }}"
  - "{{ directory }}"
