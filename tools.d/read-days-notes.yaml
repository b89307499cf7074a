name: read-days-notes
display_name: Read the day's notes
description: The notes of one day, oldest first, with their titles and properties.
template_version: 3
tags: [journal]
mode: query
risk: read-local
scope_keys: [date]
input_schema:
  type: object
  properties:
    date: {type: string, format: date, description: The day to read.}
output_schema:
  type: array
  items: {type: object, required: [entry_id, date, content, entry_type, tags]}
query: |
  SELECT entry_id, date,
    -- A note from a file, or added on another day, has no time of day.
    iif(entry_id NOT GLOB 'file:*' AND local_date(created_at) = date, local_time(created_at), NULL) AS time,
    note_title(entry_id, metadata) AS title, with_blocks(content, blocks) AS content,
    entry_type, tags, metadata, created_at
  FROM notes_and_blocks
  WHERE date = :date
  ORDER BY created_at, id
