name: read-recent-sessions
display_name: Read recent chats
description: The chats that had messages in the last few days, newest first, each with how it opened and its latest summary.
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
  items: {type: object, required: [session_id, title, date, message_count]}
query: |
  SELECT session_id, title, max(date) AS date, count(*) AS message_count,
    (SELECT shorten(content, 200) FROM messages WHERE session_id = chats.session_id AND date <= :date
     ORDER BY created_at, id LIMIT 1) AS opening,
    -- The chat's own summary may be of a later day, so it serves only where there are none by day.
    iif(session_id IN (SELECT session_id FROM chat_summaries),
        (SELECT summary FROM chat_summaries WHERE session_id = chats.session_id AND date <= :date ORDER BY date DESC),
        summary) AS summary
  FROM messages JOIN chats USING (session_id)
  WHERE date > date(:date, -:days || ' days') AND date <= :date
  GROUP BY session_id
  ORDER BY max(created_at) DESC
