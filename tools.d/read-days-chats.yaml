name: read-days-chats
display_name: Read the day's chats
description: >-
  The chats that had messages on one day: each with its session_id, that day's first 20 messages, shortened,
  and that day's summary if an up-to-date one is stored.
template_version: 1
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
  items: {type: object, required: [session_id, title, message_count, summary, messages]}
query: |
  SELECT session_id, title, message_count, summary,
    (SELECT json_group_array(json_object('role', role, 'content', shorten(content, 300)) ORDER BY created_at, id)
     FROM (SELECT * FROM messages WHERE date = day.date AND session_id = day.session_id
           ORDER BY created_at, id LIMIT 20)) AS "messages:json"
  FROM chat_days AS day
  WHERE date = :date
  ORDER BY started_at
