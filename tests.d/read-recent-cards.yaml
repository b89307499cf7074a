name: can leave out the day's own
tool: read-recent-cards
input: {date: 2026-03-20, earlier_only: true}
sql: INSERT INTO cards (date, content) VALUES ('2026-03-19', 'Thursday'), ('2026-03-20', 'Friday'), ('2026-03-21', 'Saturday')
expect:
  output: [{contains: {content: Thursday}}]
