name: fs.replace
display_name: Replace a file's text
description: Gives an existing file below the folder new content, in one step. The old content is lost.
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
    content: {type: string}
  required: [path, content]
context:
  - {id: old, tool: fs.locate, with: {path: "{{ path }}", purpose: write}}
env: {OLD: "{{ context.old.path }}"}
stdin: "{{ content }}"
shell: [python3, -I, -X, utf8, -c]
script: |
  import os, shutil, sys, tempfile

  old: str = os.environ["OLD"]
  if not os.path.isfile(old):
      sys.exit(f"{os.environ['ARG_PATH']} is not a file: fs.write creates one")
  with tempfile.TemporaryDirectory(dir=os.path.dirname(old), prefix=".") as folder:
      with open(os.path.join(folder, "new"), "wb") as new:
          new.write(sys.stdin.buffer.read())
          new.flush()
          os.fsync(new.fileno())
      shutil.copymode(old, new.name)
      os.replace(new.name, old)
  print(f"replaced {os.environ['ARG_PATH']}")
