name: search-memory
display_name: Search notes and chats
description: >-
  Searches all notes and chats, best match first, with a snippet of each. It finds what has all of the words,
  or else what has some of them. Put a phrase in double quotes.
template_version: 1
tags: [journal]
mode: query
risk: read-local
input_schema:
  type: object
  required: [query]
  properties:
    query: {type: string, description: The words to look for. Any text will do.}
    limit: {type: integer, minimum: 1, maximum: 100, default: 10, description: The most results to give.}
    date: {type: string, format: date, description: Leave out what was written after this day.}
output_schema:
  type: array
  items: {type: object, required: [kind, date, snippet]}
query: |
  WITH strictness (words, tier) AS (VALUES (all_words(:query), 1), (any_word(:query), 2)),
  hits (kind, date, entry_id, session_id, tier, score, snippet) AS MATERIALIZED (
    SELECT 'note', date, entry_id, NULL, tier, rank, snippet(notes_search, 0, '', '', '…', 32)
    FROM strictness CROSS JOIN notes_search(words) JOIN notes ON id = notes_search.rowid
    UNION ALL
    SELECT 'chat', date, NULL, session_id, tier, rank, snippet(messages_search, 0, '', '', '…', 32)
    FROM strictness CROSS JOIN messages_search(words) JOIN messages ON id = messages_search.rowid
    UNION ALL
    -- A title or a summary may tell of any of the chat's days, so it counts as of the last.
    SELECT 'chat', (SELECT max(date) FROM messages WHERE session_id = chats.session_id), NULL, session_id,
      tier, rank, snippet(chats_search, -1, '', '', '…', 32)
    FROM strictness CROSS JOIN chats_search(words) JOIN chats ON id = chats_search.rowid
  ),
  -- Scripts without spaces, and parts of words, are not in the index.
  parts AS (
    SELECT 'note' AS kind, date, entry_id, NULL AS session_id, content FROM notes
    UNION ALL SELECT 'chat', date, NULL, session_id, content FROM messages
  ),
  found AS MATERIALIZED (
    SELECT * FROM (
      SELECT * FROM hits
      UNION ALL
      SELECT kind, date, entry_id, session_id, 3, 0,
        shorten(substr(content, max(1, instr(lower(content), lower(trim(:query))) - 60)), 200)
      FROM parts
      WHERE NOT EXISTS (SELECT 1 FROM hits) AND trim(:query) <> '' AND instr(lower(content), lower(trim(:query)))
    )
    WHERE :date IS NULL OR date <= :date
  ),
  best AS (
    SELECT *, min(score) AS best_score FROM found
    WHERE tier = (SELECT min(tier) FROM found)
    GROUP BY entry_id, session_id
  )
  SELECT kind, date, entry_id, session_id, title, snippet
  FROM best LEFT JOIN chats USING (session_id)
  ORDER BY best_score, date DESC
  LIMIT :limit
