name: write-card
display_name: Write a card
description: >-
  Saves a card for the user to read. There is one card per tool, type, subject and day: writing it again
  replaces the text, keeps the earlier version and marks the card unread.
template_version: 2
tags: [journal]
mode: query
risk: write-local
produces: card
input_schema:
  type: object
  required: [content]
  properties:
    content: {type: string, minLength: 1, description: "The whole text of the card, in Markdown."}
    date: {type: string, format: date, default: today, description: The day that the card is about.}
    card_type: {type: string, pattern: "^[^:]+$", default: reflection, description: The kind of card. No colon.}
    subject: {type: string, maxLength: 100, description: "A short label, for a tool that leaves several cards in a day."}
output_schema: {type: object, required: [card_id, tool_name, card_type, date, content]}
returns: row
query: |
  INSERT INTO cards (content, date, card_type, subject) VALUES (:content, :date, :card_type, coalesce(:subject, ''))
  ON CONFLICT DO UPDATE SET content = excluded.content, created_at = excluded.created_at
  RETURNING card_id, tool_name, card_type, subject, date, content
