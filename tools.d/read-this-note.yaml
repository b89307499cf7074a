name: read-this-note
display_name: Read this note
description: >-
  One note, with its tags, its metadata and, for a voice note, the raw transcription.
template_version: 2
tags: [journal]
mode: query
risk: read-local
scope_keys: [entry_id]
input_schema:
  type: object
  properties:
    entry_id: {type: string, minLength: 1, description: The note's id.}
output_schema: {type: object, required: [entry_id, date, content, entry_type, tags, metadata, raw_transcription]}
returns: row
query: |
  SELECT fail('there is no note ' || :entry_id) WHERE NOT EXISTS (SELECT 1 FROM notes WHERE entry_id = :entry_id)
    AND NOT EXISTS (SELECT 1 FROM pages WHERE entry_id = :entry_id);

  SELECT entry_id, date, content, entry_type, tags, metadata, created_at,
    (SELECT content FROM note_revisions WHERE entry_id = :entry_id AND revision = 1 AND entry_type = 'voice')
      AS raw_transcription
  FROM notes
  WHERE entry_id = :entry_id
  UNION ALL
  SELECT entry_id, NULL, content, 'text', tags, metadata, NULL, NULL FROM pages WHERE entry_id = :entry_id
