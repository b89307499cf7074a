name: a tag finds those below it, newest first
tool: list-notes
input: {tag: work}
notes:
  - {date: 2026-03-01, content: "One #work"}
  - {date: 2026-03-02, content: "Two #work/hiring"}
  - {date: 2026-03-03, content: "Three #workshop"}
expect:
  output: [{contains: {entry_id: note-2}}, {contains: {entry_id: note-1}}]
