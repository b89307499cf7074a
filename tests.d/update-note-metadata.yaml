name: merges, and null removes a key
tool: update-note-metadata
input: {entry_id: note-1, metadata: {mood: calm, place: null}}
notes: [{content: Hello, metadata: {place: home, weather: rain}}]
expect:
  notes: [{metadata: {weather: rain, mood: calm}}]
