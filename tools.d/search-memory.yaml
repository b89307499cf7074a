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
  WITH strictness (tier, words) AS (VALUES (1, all_words(:query)), (2, any_word(:query))),
  hits AS MATERIALIZED (
    SELECT * FROM (
      SELECT 'notes' AS source, id, date, entry_id, NULL AS session_id, tier, words, rank AS score, NULL AS excerpt
      FROM strictness CROSS JOIN notes_search(words) JOIN notes ON id = notes_search.rowid
      UNION ALL
      SELECT 'messages', id, date, NULL, session_id, tier, words, rank, NULL
      FROM strictness CROSS JOIN messages_search(words) JOIN messages ON id = messages_search.rowid
      UNION ALL
      -- A title or a summary may tell of any of the chat's days, so it counts as of the last.
      SELECT 'chats', id, (SELECT max(date) FROM messages WHERE session_id = chats.session_id), NULL, session_id,
        tier, words, rank, snippet(chats_search, -1, '', '', '…', 32)
      FROM strictness CROSS JOIN chats_search(words) JOIN chats ON id = chats_search.rowid
    )
    WHERE :date IS NULL OR date <= :date
  ),
  -- The last resort, for what the index cannot find: part of a word, or of a script without spaces.
  substring_hits AS (
    SELECT 'text', NULL, date, entry_id, session_id, 3, NULL, 0,
      shorten(substr(content, max(1, instr(lower(content), needle) - 60)), 200)
    FROM (SELECT lower(trim(:query)) AS needle WHERE trim(:query) <> '' AND NOT EXISTS (SELECT 1 FROM hits) LIMIT 1)
    CROSS JOIN (SELECT date, entry_id, NULL AS session_id, content FROM notes
                UNION ALL SELECT date, NULL, session_id, content FROM messages)
    WHERE instr(lower(content), needle) AND (:date IS NULL OR date <= :date)
  ),
  best AS MATERIALIZED (
    SELECT *, min(score) AS best_score
    FROM (SELECT * FROM hits WHERE tier = (SELECT min(tier) FROM hits) UNION ALL SELECT * FROM substring_hits)
    GROUP BY entry_id, session_id
    ORDER BY best_score, date DESC
    LIMIT :limit
  )
  SELECT iif(entry_id IS NULL, 'chat', 'note') AS kind, date, entry_id, session_id, title,
    CASE source
      WHEN 'notes' THEN
        (SELECT snippet(notes_search, 0, '', '', '…', 32) FROM notes_search(words) WHERE rowid = best.id)
      WHEN 'messages' THEN
        (SELECT snippet(messages_search, 0, '', '', '…', 32) FROM messages_search(words) WHERE rowid = best.id)
      ELSE excerpt
    END AS snippet
  FROM best LEFT JOIN chats USING (session_id)
  ORDER BY best_score, date DESC
