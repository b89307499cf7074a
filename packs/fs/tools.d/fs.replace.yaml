name: fs.replace
display_name: Replace a file's text
description: Gives an existing file below the folder new content, in one step. fs.undo brings the old back, for 30 days.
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
    content: {type: string}
  required: [path, content]
context:
  - {id: old, tool: fs.locate, with: {path: "{{ path }}", purpose: write}}
env: {OLD: "{{ context.old.path }}", RELATIVE: "{{ context.old.relative }}", TRASH: "{{ context.old.trash }}"}
stdin: "{{ content }}"
shell: [python3, -I, -X, utf8, -c]
script: |
  import os, shutil, sys, tempfile, time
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

  old: str = os.environ["OLD"]
  if not os.path.isfile(old):
      sys.exit(f"{os.environ['ARG_PATH']} is not a file: fs.write creates one")
  with tempfile.TemporaryDirectory(dir=os.path.dirname(old), prefix=".") as folder:
      with open(os.path.join(folder, "new"), "wb") as new:
          new.write(sys.stdin.buffer.read())
          new.flush()
          os.fsync(new.fileno())
      shutil.copymode(old, new.name)
      shelf = new_shelf()
      os.rename(shutil.copy2(old, shelf / "copying"), shelf / "replaced")
      os.replace(new.name, old)
  print(f"replaced {os.environ['ARG_PATH']}")
