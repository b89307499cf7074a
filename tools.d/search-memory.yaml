name: search-memory
display_name: Search notes and chats
description: >-
  Searches all notes and chats, best match first, with the passage that fits best. Ask a question or give words: not
  all of them need be there. Put a phrase in double quotes. read-this-note and read-chat give a result in full.
template_version: 2
tags: [journal]
mode: query
risk: read-local
input_schema:
  type: object
  required: [query]
  properties:
    query: {type: string, description: A question or some words. Any text will do.}
    limit: {type: integer, minimum: 1, maximum: 100, default: 10, description: The most results to give.}
    date: {type: string, format: date, description: Leave out what was written after this day.}
    from: {type: string, format: date, description: The first day to search.}
    to: {type: string, format: date, description: The last day to search.}
    tag: {type: string, description: "Only notes with this tag, or one below it."}
positional: [query]
output_schema:
  type: array
  items: {type: object, required: [kind, date, snippet]}
query: |
  WITH bounds (last_day) AS (SELECT coalesce(min(:date, :to), :date, :to)),
  hits AS MATERIALIZED (
    SELECT key AS place, value ->> 'kind' AS kind, value ->> 'date' AS date, value ->> 'entry_id' AS entry_id,
      value ->> 'session_id' AS session_id, value ->> 'title' AS title, value ->> 'snippet' AS snippet,
      value ->> 'position' AS position
    FROM bounds, json_each(search(:query, :limit, :from, last_day, :tag))
  ),
  -- The last resort, for what the index cannot find: part of a word, or a sign.
  substring_hits AS (
    SELECT kind, max(date) AS date, entry_id, session_id, title,
      shorten(substr(content, max(1, instr(lower(content), needle) - 60)), 200) AS snippet
    FROM (SELECT lower(trim(:query)) AS needle, last_day FROM bounds
          WHERE trim(:query) <> '' AND NOT EXISTS (SELECT 1 FROM hits) LIMIT 1)
    CROSS JOIN (SELECT 'note' AS kind, date, entry_id, NULL AS session_id, NULL AS title, content FROM notes
                WHERE :tag IS NULL
                  OR EXISTS (SELECT 1 FROM json_each(tags) WHERE instr(as_tag(value) || '/', as_tag(:tag) || '/') = 1)
                UNION ALL
                SELECT 'chat', date, NULL, session_id, title, content FROM messages JOIN chats USING (session_id)
                WHERE :tag IS NULL)
    WHERE instr(lower(content), needle) AND date BETWEEN coalesce(:from, '0000') AND coalesce(last_day, '9999-12-31')
    GROUP BY entry_id, session_id
  )
  SELECT kind, date, entry_id, session_id, title, snippet, position
  FROM (SELECT * FROM hits UNION ALL SELECT 0, *, NULL FROM substring_hits)
  ORDER BY place, date DESC
  LIMIT :limit
