name: summarize-chat
display_name: Summarize a chat
description: >-
  Summarizes one chat's messages of one day, and stores the summary on the chat. It is skipped when the
  stored summary is up to date.
template_version: 1
tags: [journal]
mode: transform
risk: write-local
scope_keys: [date, session_id]
input_schema:
  type: object
  properties:
    date: {type: string, format: date, description: The day to summarize.}
    session_id: {type: string, minLength: 1, description: The chat's id.}
context:
  - {id: chat, tool: read-this-chat}
skip_if: context.chat.summary is not none
transform_model: fast
transform_prompt: |
  Summarize this conversation in two to four sentences: what was asked, what was found or decided, and what
  was left open. Reply with the summary only.
  {% for message in context.chat.messages %}
  {{ message.role }}: {{ message.content }}
  {% endfor %}
write_query: |
  INSERT INTO chat_summaries (session_id, date, summary, version)
  SELECT session_id, date, :output, version FROM chat_days WHERE date = :date AND session_id = :session_id
