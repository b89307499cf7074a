name: on-transcription
description: Cleans up each new voice note.
template_version: 1
type: event
event: note.transcription_complete
event_filter: {entry_type: voice}
invokes: process-note
