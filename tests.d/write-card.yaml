name: replaces the day's card
tool: write-card
input: {content: Second, date: 2026-03-20}
sql: INSERT INTO cards (date, content) VALUES ('2026-03-20', 'First')
expect:
  card: Second
  output: {contains: {card_id: "write-card:reflection:2026-03-20"}}
