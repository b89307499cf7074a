name: fs.list
display_name: List a folder
description: Lists what is directly inside the folder, or inside one below it, by name.
template_version: 2
tags: [fs]
risk: read-local
requires: [python3]
requires_vars:
  fs_root: the folder that the fs tools stay below, such as ~/Documents
input_schema:
  type: object
  properties:
    path: {type: string, minLength: 1, default: ., description: Relative to the folder.}
    glob: {type: string, default: "*", description: "Only names that match, such as *.md."}
output_schema:
  type: array
  items:
    type: object
    properties:
      path: {type: string}
      type: {enum: [file, folder, link, other]}
      bytes: {type: integer}
      modified: {type: string, format: date-time}
    required: [path, type, bytes, modified]
context:
  - {id: folder, tool: fs.locate, with: {path: "{{ path }}"}}
stdin: "{{ context.folder }}"
output: json
shell: [python3, -I, -X, utf8, -c]
script: |
  import fnmatch, json, os, stat, sys
  from datetime import datetime, timezone

  TYPES: dict[int, str] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
  folder = json.load(sys.stdin)
  if not os.path.isdir(folder["path"]):
      sys.exit(f"{folder['relative']} is not a folder")
  rows: list[dict[str, object]] = []
  for name in sorted(fnmatch.filter(os.listdir(folder["path"]), os.environ["ARG_GLOB"])):
      facts = os.lstat(os.path.join(folder["path"], name))
      if name.lower() not in folder["private"] and f"{facts.st_dev}:{facts.st_ino}" not in folder["withheld"]["private"]:
          rows.append({
              "path": os.fsencode(os.path.normpath(os.path.join(folder["relative"], name))).decode(errors="replace"),
              "type": TYPES.get(stat.S_IFMT(facts.st_mode), "other"),
              "bytes": facts.st_size,
              "modified": datetime.fromtimestamp(int(facts.st_mtime), timezone.utc).isoformat(),
          })
  json.dump(rows, sys.stdout)
