name: a voice note keeps its raw transcription
tool: read-this-note
input: {entry_id: note-1}
notes: [{content: um hello, entry_type: voice}]
sql: UPDATE notes SET content = 'Hello.'
expect:
  output: {contains: {content: Hello., raw_transcription: um hello}}
---
name: names a note that is not there
tool: read-this-note
input: {entry_id: nope}
expect: {error: there is no note nope}
