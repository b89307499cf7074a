name: read-recent-journals
display_name: Read recent notes
description: The notes of the last few days, newest first.
template_version: 1
tags: [journal]
mode: query
risk: read-local
input_schema:
  type: object
  properties:
    days: {type: integer, minimum: 1, maximum: 30, default: 7, description: "How many days, counting the last."}
    date: {type: string, format: date, default: today, description: The last day. Nothing later is read.}
output_schema:
  type: array
  items: {type: object, required: [entry_id, date, content, entry_type, tags]}
query: |
  SELECT entry_id, date, content, entry_type, tags, created_at
  FROM notes
  WHERE date > date(:date, -:days || ' days') AND date <= :date
  ORDER BY date DESC, created_at DESC, id DESC
