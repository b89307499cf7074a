name: update-note-metadata
display_name: Update a note's metadata
description: >-
  Merges keys into a note's metadata. Other keys stay, and a null value removes its key.
template_version: 1
tags: [journal]
mode: query
risk: write-local
scope_keys: [entry_id]
input_schema:
  type: object
  required: [metadata]
  properties:
    entry_id: {type: string, minLength: 1, description: The note's id.}
    metadata: {type: object, description: The keys to set.}
output_schema: {type: object, required: [entry_id, metadata]}
returns: row
query: |
  SELECT fail('there is no note ' || :entry_id) WHERE NOT EXISTS (SELECT 1 FROM notes WHERE entry_id = :entry_id);

  SELECT fail('the raw transcription cannot be overwritten') FROM json_each(:metadata) WHERE key = 'raw_transcription';

  UPDATE notes SET metadata = json_patch(metadata, :metadata) WHERE entry_id = :entry_id
  RETURNING entry_id, metadata
