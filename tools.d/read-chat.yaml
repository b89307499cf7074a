name: read-chat
display_name: Read a chat
description: >-
  The messages of one chat, in order: from its start, or round the `position` that search-memory gave. Long
  messages are shortened, and less so when fewer are asked for.
template_version: 1
tags: [journal]
mode: query
risk: read-local
input_schema:
  type: object
  required: [session_id]
  properties:
    session_id: {type: string, minLength: 1, description: The chat's id.}
    position: {type: integer, minimum: 1, default: 1, description: "The message to read, from 1. Up to two before it come too."}
    limit: {type: integer, minimum: 1, maximum: 200, default: 40, description: The most messages to give.}
    date: {type: string, format: date, description: Leave out what was written after this day.}
output_schema: {type: object, required: [session_id, title, message_count, messages]}
returns: row
query: |
  SELECT fail('there is no chat ' || :session_id) WHERE NOT EXISTS (SELECT 1 FROM chats WHERE session_id = :session_id);

  WITH numbered AS MATERIALIZED (
    SELECT id, row_number() OVER (ORDER BY created_at, id) AS position
    FROM messages WHERE session_id = :session_id AND (:date IS NULL OR date <= :date)
  ),
  shown AS MATERIALIZED (
    SELECT position, role, date, content FROM numbered JOIN messages USING (id)
    WHERE position >= :position - min(2, (:limit - 1) / 2) ORDER BY position LIMIT :limit
  )
  -- The messages share about 24,000 characters, so that they fit a small model. The one asked for gets a third.
  SELECT session_id, title, (SELECT count(*) FROM numbered) AS message_count,
    (SELECT json_group_array(json_object('position', position, 'role', role, 'date', date, 'content',
       shorten(content, iif(position = :position, 8000, 0) + 16000 / (SELECT count(*) FROM shown))) ORDER BY position)
     FROM shown) AS "messages:json"
  FROM chats
  WHERE session_id = :session_id
