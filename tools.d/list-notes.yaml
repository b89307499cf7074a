name: list-notes
display_name: List notes
description: Notes by date range and tag, newest first.
template_version: 1
tags: [journal]
mode: query
risk: read-local
input_schema:
  type: object
  properties:
    from: {type: string, format: date, description: The first day.}
    to: {type: string, format: date, description: The last day.}
    tag: {type: string, description: "Only notes with this tag, or one below it: `work` finds `work/hiring`."}
    limit: {type: integer, minimum: 1, maximum: 1000, default: 50, description: The most notes to give.}
output_schema:
  type: array
  items: {type: object, required: [entry_id, date, content, entry_type, tags]}
query: |
  SELECT entry_id, date, content, entry_type, tags, created_at
  FROM notes
  WHERE date BETWEEN coalesce(:from, '0000') AND coalesce(:to, '9999-12-31')
    AND (:tag IS NULL OR EXISTS (SELECT 1 FROM json_each(tags) WHERE instr(as_tag(value) || '/', as_tag(:tag) || '/') = 1))
  ORDER BY date DESC, created_at DESC, id DESC
  LIMIT :limit
