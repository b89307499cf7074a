name: fs.delete
display_name: Delete a file
description: Deletes a file, a link or an empty folder below the folder, for good.
template_version: 1
tags: [fs]
risk: destructive-local
requires: [python3]
requires_vars:
  fs_root: the folder that the fs tools stay below, such as ~/Documents
input_schema:
  type: object
  properties:
    path: {type: string, minLength: 1, description: Relative to the folder.}
    recursive: {type: boolean, default: false, description: Delete a folder with all that it holds.}
  required: [path]
context:
  - {id: entry, tool: fs.locate, with: {path: "{{ path }}", purpose: remove}}
env: {ENTRY: "{{ context.entry.path }}"}
shell: [python3, -I, -X, utf8, -c]
script: |
  import os, shutil, sys

  path, asked = os.environ["ENTRY"], os.environ["ARG_PATH"]
  try:
      if os.path.islink(path) or not os.path.isdir(path):
          os.unlink(path)
      elif os.environ["ARG_RECURSIVE"] == "true":
          shutil.rmtree(path)
      else:
          os.rmdir(path)
  except OSError as error:
      sys.exit(f"cannot delete {asked}: {error.strerror}")
  print(f"deleted {asked}")
