name: fs.read
display_name: Read a file
description: Gives the text of a file below the folder, whole or some of its lines.
template_version: 2
tags: [fs]
risk: read-local
requires: [python3]
requires_vars:
  fs_root: the folder that the fs tools stay below, such as ~/Documents
input_schema:
  type: object
  properties:
    path: {type: string, minLength: 1, description: Relative to the folder.}
    first_line: {type: integer, minimum: 1, default: 1}
    lines: {type: integer, minimum: 1, description: How many. All when left out.}
  required: [path]
context:
  - {id: file, tool: fs.locate, with: {path: "{{ path }}"}}
env: {FILE: "{{ context.file.path }}"}
stdin: "{{ context.file.withheld }}"
shell: [python3, -I, -X, utf8, -c]
script: |
  import io, itertools, json, os, sys
  from collections.abc import Iterable
  from typing import TextIO

  WITHHELD = json.load(sys.stdin)

  def shared_lines(file: TextIO) -> Iterable[str]:
      """Without the journal's comments. The lines keep their numbers."""
      facts = os.fstat(file.fileno())
      comments = WITHHELD["commented"].get(f"{facts.st_dev}:{facts.st_ino}")
      if not comments:
          return file
      whole = file.read()
      for begin, end in reversed(comments):
          whole = whole[:begin] + "\n" * whole.count("\n", begin, end) + whole[end:]
      return io.StringIO(whole)

  path, asked = os.environ["FILE"], os.environ["ARG_PATH"]
  if not os.path.isfile(path):
      sys.exit(f"{asked} is not a file")
  with open(path, "rb") as file:
      start: bytes = file.read(8192)
  is_utf16 = start[:2] in (b"\xff\xfe", b"\xfe\xff")
  if b"\0" in start and not is_utf16:
      sys.exit(f"{asked} is not text")
  first = int(os.environ["ARG_FIRST_LINE"]) - 1
  end = first + int(os.environ["ARG_LINES"]) if "ARG_LINES" in os.environ else None
  try:
      with open(path, encoding="utf-16" if is_utf16 else "utf-8-sig") as text:
          sys.stdout.writelines(itertools.islice(shared_lines(text), first, end))
  except UnicodeDecodeError:
      sys.exit(f"{asked} is neither UTF-8 nor UTF-16 text")
