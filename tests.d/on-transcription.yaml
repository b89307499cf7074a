name: hands a voice note to process-note
trigger: on-transcription
event: note.transcription_complete
payload: {entry_id: abc, entry_type: voice}
expect:
  runs: [{tool: process-note, with: {entry_id: abc}}]
