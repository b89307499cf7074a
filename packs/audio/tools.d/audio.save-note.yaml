name: audio.save-note
display_name: Save a transcription as a note
description: Adds a voice note for today, with the path of its recording, and gives the note's id.
template_version: 1
tags: [audio]
risk: write-local
input_schema:
  type: object
  properties:
    text: {type: string, minLength: 1}
    path: {type: string, description: The recording.}
  required: [text, path]
returns: row
query: |
  INSERT INTO notes (date, content, entry_type, metadata)
  VALUES (today(), :text, 'voice', json_object('recording', :path))
  RETURNING entry_id, date
