name: replaces the tags, each once
tool: update-note-tags
input: {entry_id: note-1, tags: [Work, "#work"]}
notes: [{content: Hello, tags: [old]}]
expect:
  notes: [{tags: [work]}]
