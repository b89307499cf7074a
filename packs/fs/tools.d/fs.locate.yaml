name: fs.locate
display_name: Locate a path below the folder
description: >-
  Gives the real place of a path, and fails unless that is below the folder. The other fs tools run this first,
  so it is the one place that says what they may reach.
template_version: 4
tags: [fs]
risk: read-local
requires: [python3]
requires_vars:
  fs_root: the folder that the fs tools stay below, such as ~/Documents
input_schema:
  type: object
  properties:
    path: {type: string, minLength: 1, description: Relative to the folder.}
    purpose:
      enum: [read, write, remove]
      default: read
      description: For `remove`, a link at the end of the path is not followed.
  required: [path]
output_schema:
  type: object
  properties:
    path: {type: string, description: Absolute and with its links resolved.}
    relative: {type: string}
    root: {type: string}
    trash: {type: string, description: Where what was deleted or replaced is kept.}
    private: {type: array, items: {type: string}, description: Names that no fs tool may reach.}
    withheld: {type: object, description: "The journal's private files, and the comments in others, by device and inode."}
  required: [path, relative, root, private, withheld]
env: {FOLDER: "{{ vars.fs_root }}"}
stdin: "{{ withheld_files }}"
output: json
shell: [python3, -I, -X, utf8, -c]
script: |
  import json, os, sys, unicodedata
  from pathlib import Path

  def is_backup(place: Path) -> bool:
      """A backup is as private as the state, and is known by the mark in its graph."""
      graph = place.parent / "graph.db"
      if place.name not in ("graph.db", "journal.db", "logs") or not (os.path.isfile(graph) and os.access(graph, os.R_OK)):
          return False
      with open(graph, "rb") as file:
          return file.read(72).endswith(b"tlsG")

  def identity(place: Path) -> str:
      return f"{place.lstat().st_dev}:{place.lstat().st_ino}" if os.path.lexists(place) else ""

  def is_inside(place: Path, folder: Path) -> bool:
      """As the workspace's disk compares them. That of a Mac usually ignores case."""
      if os.path.lexists("TOOLS.D") and identity(Path("TOOLS.D")) == identity(Path("tools.d")):
          place, folder = (Path(unicodedata.normalize("NFD", str(each)).casefold()) for each in (place, folder))
      return place.is_relative_to(folder)

  TRASH = ".tools-trash"
  PRIVATE: list[str] = [".env", ".tools", ".git", TRASH]
  asked, purpose = os.environ["ARG_PATH"], os.environ["ARG_PURPOSE"]
  root = Path(os.path.realpath(os.path.expanduser(os.environ["FOLDER"])))
  if not root.is_dir():
      sys.exit(f"vars.fs_root is {root}, which is not a folder")

  whole = root / asked
  keeps_name = purpose == "remove" and whole.name != ".."
  real = Path(os.path.realpath(whole.parent if keeps_name else whole))
  # After a loop of links, realpath leaves the rest of a path unresolved.
  if any(place.is_symlink() for place in (real, *real.parents)):
      sys.exit(f"{asked} leads through a loop of links")
  path = real / whole.name if keeps_name else real
  if not path.is_relative_to(root):
      sys.exit(f"{asked} is outside the folder {root}")

  relative, workspace = path.relative_to(root), Path.cwd()
  is_state = any((folder / "graph.db").exists() and (folder / "owners.lock").exists() for folder in (path, *path.parents))
  if is_state or any(map(is_backup, (path, *path.parents))) or any(part.lower() in PRIVATE for part in relative.parts):
      sys.exit(f"{asked} is private: fs tools never reach {', '.join(PRIVATE)} or tools' own state")
  definitions = [Path(os.path.realpath(name)) for name in ("tools.d", "triggers.d", "tools.yaml")]
  if purpose != "read" and (path == root or is_inside(workspace, path) or any(is_inside(path, place) for place in definitions)):
      sys.exit(f"{asked} cannot be changed: it is the folder itself, or holds the definitions of tools")

  withheld = json.load(sys.stdin)
  hidden = set(withheld["private"])
  if any(identity(place) in hidden for place in (path, *path.parents)):
      sys.exit(f"{asked} is private: fs tools never reach the notes that the journal keeps back")
  # Moved elsewhere it would be anyone's to read, and rewritten it would lose the comments that were not shown.
  guarded = hidden | set(withheld["commented"])
  if purpose != "read" and guarded:
      below = path.rglob("*") if path.is_dir() and not path.is_symlink() else ()
      if any(identity(place) in guarded for place in (path, *below)):
          sys.exit(f"{asked} cannot be changed: it holds private notes or comments")
  places = {"path": path, "relative": relative, "root": root, "trash": root / TRASH}
  json.dump({**{name: str(place) for name, place in places.items()}, "private": PRIVATE, "withheld": withheld}, sys.stdout)
