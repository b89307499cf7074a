name: fs.move
display_name: Move a file
description: Moves or renames a file or a folder within the folder. It never replaces another.
template_version: 2
tags: [fs]
risk: write-local
requires: [python3]
requires_vars:
  fs_root: the folder that the fs tools stay below, such as ~/Documents
input_schema:
  type: object
  properties:
    path: {type: string, minLength: 1, description: Relative to the folder.}
    to: {type: string, minLength: 1, description: "Its whole new path, or a folder with / at the end. Missing folders are made."}
  required: [path, to]
context:
  - {id: source, tool: fs.locate, with: {path: "{{ path }}", purpose: remove}}
  - id: target
    tool: fs.locate
    with: {path: "{{ to }}{{ context.source.path | split('/') | last if to is endingwith('/') }}", purpose: remove}
env: {SOURCE: "{{ context.source.path }}", TARGET: "{{ context.target.path }}"}
shell: [python3, -I, -X, utf8, -c]
script: |
  import os, sys

  source, target, old, new = (os.environ[name] for name in ("SOURCE", "TARGET", "ARG_PATH", "ARG_TO"))
  if new.endswith("/"):
      new += os.path.basename(source)
  if not os.path.lexists(source):
      sys.exit(f"{old} does not exist")
  if os.path.lexists(target):
      sys.exit(f"{new} exists already")
  try:
      os.makedirs(os.path.dirname(target), exist_ok=True)
      os.rename(source, target)
  except OSError as error:
      sys.exit(f"cannot move {old}: {error.strerror}")
  print(f"moved {old} to {new}")
