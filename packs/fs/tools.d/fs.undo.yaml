name: fs.undo
display_name: Undo a deletion or a replacement
description: Takes back the latest fs.delete or fs.replace of a path. Run it again to go further back.
template_version: 1
tags: [fs]
risk: write-local
requires: [python3]
requires_vars:
  fs_root: the folder that the fs tools stay below, such as ~/Documents
input_schema:
  type: object
  properties:
    path: {type: string, minLength: 1, description: As it was given to fs.delete or fs.replace.}
  required: [path]
context:
  - {id: entry, tool: fs.locate, with: {path: "{{ path }}", purpose: remove}}
stdin: "{{ context.entry }}"
shell: [python3, -I, -X, utf8, -c]
script: |
  import json, os, shutil, sys
  from pathlib import Path

  entry, asked = json.load(sys.stdin), os.environ["ARG_PATH"]
  path, root = Path(entry["path"]), Path(entry["root"])
  # fs.replace follows a link, and fs.delete does not.
  places = {"deleted": path, "replaced": Path(os.path.realpath(path))}
  kept = [
      (note.parent / kind, place)
      for note in sorted(Path(entry["trash"]).glob("*/path"))
      for kind, place in places.items()
      if os.path.lexists(note.parent / kind) and root / os.fsdecode(note.read_bytes()) == place
  ]
  if not kept:
      sys.exit(f"there is no deletion or replacement of {asked} to undo")
  old, place = kept[-1]
  if os.path.lexists(place) and (old.name == "deleted" or not place.is_file()):
      sys.exit(f"{asked} exists again: move it away first")
  try:
      place.parent.mkdir(parents=True, exist_ok=True)
      if place.exists():
          print(f"what it held until now is in {shutil.move(place, old.parent / 'undone')}")
      shutil.move(old, place)
  except OSError as error:
      sys.exit(f"cannot restore {asked}: {error.strerror}")
  print(f"restored {asked}")
