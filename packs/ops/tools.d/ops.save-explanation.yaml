name: ops.save-explanation
display_name: Save an explanation
description: Saves the card about one failed run.
template_version: 1
tags: [ops]
risk: write-local
internal: true
produces: card
input_schema:
  type: object
  required: [subject, content]
  properties:
    subject: {type: string}
    content: {type: string, minLength: 1}
returns: row
query: |
  INSERT INTO cards (content, date, card_type, subject) VALUES (:content, today(), 'failure', :subject)
  ON CONFLICT DO UPDATE SET content = excluded.content, created_at = excluded.created_at
  RETURNING card_id
