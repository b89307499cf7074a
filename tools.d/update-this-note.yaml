name: update-this-note
display_name: Update this note
description: >-
  Replaces a note's text. The earlier text is kept as a revision, and the raw transcription never changes.
template_version: 1
tags: [journal]
mode: query
risk: write-local
scope_keys: [entry_id]
input_schema:
  type: object
  required: [content]
  properties:
    entry_id: {type: string, minLength: 1, description: The note's id.}
    content: {type: string, minLength: 1, description: The whole new text.}
    expected_content: {type: string, description: "If given, the note is changed only while this is still its text."}
output_schema: {type: object, required: [entry_id, date, content]}
returns: row
query: |
  SELECT fail('there is no note ' || :entry_id) WHERE NOT EXISTS (SELECT 1 FROM notes WHERE entry_id = :entry_id);

  SELECT fail('the note ' || entry_id || ' was edited meanwhile, so it was left as it is')
  FROM notes WHERE entry_id = :entry_id AND content <> :expected_content;

  UPDATE notes SET content = :content WHERE entry_id = :entry_id
  RETURNING entry_id, date, content
