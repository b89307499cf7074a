name: read-this-chat
display_name: Read this chat
description: One chat's messages on one day, in full, with that day's summary if an up-to-date one is stored.
template_version: 1
tags: [journal]
mode: query
risk: read-local
scope_keys: [date, session_id]
input_schema:
  type: object
  properties:
    date: {type: string, format: date, description: The day to read.}
    session_id: {type: string, minLength: 1, description: The chat's id.}
output_schema: {type: object, required: [session_id, title, summary, version, messages]}
returns: row
query: |
  SELECT fail('the chat ' || :session_id || ' has no messages on ' || :date)
  WHERE NOT EXISTS (SELECT 1 FROM messages WHERE date = :date AND session_id = :session_id);

  SELECT session_id, date, title, summary, version,
    (SELECT json_group_array(json_object('role', role, 'content', content) ORDER BY created_at, id)
     FROM messages WHERE date = :date AND session_id = :session_id) AS "messages:json"
  FROM chat_days
  WHERE date = :date AND session_id = :session_id
