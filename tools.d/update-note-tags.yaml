name: update-note-tags
display_name: Update a note's tags
description: >-
  Replaces a note's tags with the given list. An empty list removes them all.
template_version: 1
tags: [journal]
mode: query
risk: write-local
scope_keys: [entry_id]
input_schema:
  type: object
  required: [tags]
  properties:
    entry_id: {type: string, minLength: 1, description: The note's id.}
    tags: {type: array, items: {type: string, minLength: 1}, description: "All of the note's tags, without the #."}
output_schema: {type: object, required: [entry_id, tags]}
returns: row
query: |
  SELECT fail('there is no note ' || :entry_id) WHERE NOT EXISTS (SELECT 1 FROM notes WHERE entry_id = :entry_id);

  UPDATE notes
  SET tags = (SELECT json_group_array(DISTINCT as_tag(value)) FROM json_each(:tags) WHERE as_tag(value) <> '')
  WHERE entry_id = :entry_id
  RETURNING entry_id, tags
