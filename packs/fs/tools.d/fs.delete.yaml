name: fs.delete
display_name: Delete a file
description: Deletes a file, a link or an empty folder below the folder. fs.undo brings it back, for 30 days.
template_version: 2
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
env: {ENTRY: "{{ context.entry.path }}", RELATIVE: "{{ context.entry.relative }}", TRASH: "{{ context.entry.trash }}"}
shell: [python3, -I, -X, utf8, -c]
script: |
  import os, shutil, sys, time
  from pathlib import Path

  def new_shelf() -> Path:
      """A folder in the trash, which forgets what is over 30 days old."""
      trash, now = Path(os.environ["TRASH"]), time.time_ns()
      trash.mkdir(mode=0o700, exist_ok=True)
      (trash / ".gitignore").write_text("*\n")
      for shelf in trash.iterdir():
          if shelf.name.isdigit() and int(shelf.name) < now - 30 * 86400 * 10**9:
              shutil.rmtree(shelf, ignore_errors=True)
      (trash / str(now)).mkdir()
      (trash / str(now) / "path").write_bytes(os.fsencode(os.environ["RELATIVE"]))
      return trash / str(now)

  path, asked = os.environ["ENTRY"], os.environ["ARG_PATH"]
  try:
      os.lstat(path)
      is_folder = os.path.isdir(path) and not os.path.islink(path)
      if is_folder and os.environ["ARG_RECURSIVE"] != "true" and os.listdir(path):
          sys.exit(f"cannot delete {asked}: Directory not empty")
      shutil.move(path, new_shelf() / "deleted")
  except OSError as error:
      sys.exit(f"cannot delete {asked}: {error.strerror}")
  print(f"deleted {asked}")
