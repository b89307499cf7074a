name: read-recent-cards
display_name: Read recent cards
description: The cards of the last few days, newest first.
template_version: 3
tags: [journal]
mode: query
risk: read-local
input_schema:
  type: object
  properties:
    days: {type: integer, minimum: 1, maximum: 30, default: 7, description: "How many days, counting the last."}
    date: {type: string, format: date, default: today, description: The last day. Nothing later is read.}
    earlier_only: {type: boolean, default: false, description: Leave out the last day's own cards.}
output_schema:
  type: array
  items: {type: object, required: [card_id, tool_name, card_type, date, content]}
query: |
  SELECT card_id, tool_name, card_type, subject, date, content, created_at, read_at
  FROM cards
  WHERE date > date(:date, -:days || ' days') AND date <= :date AND NOT (:earlier_only AND date = :date)
  ORDER BY date DESC, created_at DESC
