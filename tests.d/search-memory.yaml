name: finds another form of a word, and nothing after its day
tool: search-memory
input: {query: run, date: 2026-03-20}
notes: [{date: 2026-03-19, content: Running in the rain}, {date: 2026-03-19, content: Baked bread}, {date: 2026-03-21, content: A long run}]
expect:
  output: [{contains: {entry_id: note-1}}]
