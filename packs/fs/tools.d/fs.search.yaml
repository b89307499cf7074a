name: fs.search
display_name: Search files
description: Finds the lines that hold some text, whatever its case, in the text files below the folder. Follows no link.
template_version: 3
tags: [fs]
risk: read-local
requires: [python3]
requires_vars:
  fs_root: the folder that the fs tools stay below, such as ~/Documents
timeout: 1m
input_schema:
  type: object
  properties:
    text: {type: string, minLength: 1, maxLength: 1000}
    regex: {type: boolean, default: false, description: Take the text for a regular expression.}
    path: {type: string, minLength: 1, default: ., description: "A folder or a file, relative to the folder."}
    glob: {type: string, default: "*", description: "Only files whose names match, such as *.md."}
    limit: {type: integer, minimum: 1, maximum: 10000, default: 100}
  required: [text]
output_schema:
  type: array
  items:
    type: object
    properties: {path: {type: string}, line: {type: integer}, text: {type: string}}
    required: [path, line, text]
context:
  - {id: start, tool: fs.locate, with: {path: "{{ path }}"}}
stdin: "{{ context.start }}"
output: json
shell: [python3, -I, -X, utf8, -c]
script: |
  import fnmatch, io, itertools, json, os, re, sys
  from collections.abc import Iterable, Iterator
  from typing import TextIO

  start, text = json.load(sys.stdin), os.environ["ARG_TEXT"]
  WITHHELD = start["withheld"]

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

  def is_backup(path: str) -> bool:
      graph = os.path.join(os.path.dirname(path), "graph.db")
      if os.path.basename(path) != "logs" or not (os.path.isfile(graph) and os.access(graph, os.R_OK)):
          return False
      with open(graph, "rb") as file:
          return file.read(72).endswith(b"tlsG")

  def files(path: str) -> Iterator[str]:
      if os.path.islink(path) or not os.access(path, os.R_OK):
          return
      facts = os.stat(path)
      if f"{facts.st_dev}:{facts.st_ino}" in WITHHELD["private"]:
          return
      if os.path.isdir(path) and not os.path.exists(os.path.join(path, "owners.lock")) and not is_backup(path):
          for name in sorted(os.listdir(path)):
              if name.lower() not in start["private"]:
                  yield from files(os.path.join(path, name))
      elif os.path.isfile(path) and fnmatch.fnmatch(os.path.basename(path), os.environ["ARG_GLOB"]):
          yield path

  def matches(path: str) -> Iterator[dict[str, object]]:
      with open(path, "rb") as file:
          head = file.read(8192)
      is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))
      if is_utf16 or b"\0" not in head:
          shown = os.fsencode(os.path.relpath(path, start["root"])).decode(errors="replace")
          with open(path, encoding="utf-16" if is_utf16 else "utf-8-sig", errors="replace") as lines:
              for number, line in enumerate(shared_lines(lines), 1):
                  if pattern.search(line):
                      yield {"path": shown, "line": number, "text": line.rstrip("\n")[:500]}

  if not os.path.exists(start["path"]):
      sys.exit(f"{start['relative']} does not exist")
  try:
      pattern = re.compile(text if os.environ["ARG_REGEX"] == "true" else re.escape(text), re.IGNORECASE)
  except re.error as error:
      sys.exit(f"that is not a regular expression: {error}")
  found = itertools.chain.from_iterable(map(matches, files(start["path"])))
  json.dump(list(itertools.islice(found, int(os.environ["ARG_LIMIT"]))), sys.stdout)
