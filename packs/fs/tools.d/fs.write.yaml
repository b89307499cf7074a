name: fs.write
display_name: Write a file
description: Creates a file below the folder, or adds to the end of one. It never replaces text; fs.replace does.
template_version: 2
tags: [fs]
risk: write-local
requires: [python3]
requires_vars:
  fs_root: the folder that the fs tools stay below, such as ~/Documents
input_schema:
  type: object
  properties:
    path: {type: string, minLength: 1, description: Relative to the folder. Missing folders are made.}
    content: {type: string}
    append: {type: boolean, default: false, description: Add to the file if it exists.}
  required: [path, content]
context:
  - {id: file, tool: fs.locate, with: {path: "{{ path }}", purpose: write}}
env: {FILE: "{{ context.file.path }}"}
stdin: "{{ content }}"
shell: [python3, -I, -X, utf8, -c]
script: |
  import os, sys
  from pathlib import Path

  path, asked = Path(os.environ["FILE"]), os.environ["ARG_PATH"]
  if asked.endswith("/"):
      sys.exit(f"{asked} names a folder: add the file's name")
  appends = os.environ["ARG_APPEND"] == "true" and path.is_file()
  if path.exists() and not appends:
      sys.exit(f"{asked} exists already: append to it, or use fs.replace")
  try:
      path.parent.mkdir(parents=True, exist_ok=True)
      with open(path, "ab" if appends else "xb") as file:
          size: int = file.write(sys.stdin.buffer.read())
  except OSError as error:
      sys.exit(f"cannot write {asked}: {error.strerror}")
  print(f"wrote {size} bytes to {asked}")
