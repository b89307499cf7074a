name: add-note
display_name: Add a note
description: Stores a new note in the journal.
template_version: 1
tags: [journal]
mode: query
risk: write-local
input_schema:
  type: object
  required: [content]
  properties:
    content: {type: string, minLength: 1, description: "The note, in Markdown. Its #tags are picked up."}
    date: {type: string, format: date, default: today, description: The day that it belongs to.}
    tags: {type: array, items: {type: string, minLength: 1}, description: "More tags, without the #."}
output_schema: {type: object, required: [entry_id, date, content, tags]}
returns: row
query: |
  INSERT INTO notes (date, content, tags)
  VALUES (:date, rtrim(:content, char(10)), tags_of(:content, :tags))
  RETURNING entry_id, date, content, entry_type, tags, metadata, created_at
