name: gives only that day's messages
tool: read-days-chats
input: {date: 2026-03-20}
sql: |
  INSERT INTO chats (session_id, title) VALUES ('c', 'Bread');
  INSERT INTO messages (session_id, role, content, date) VALUES ('c', 'user', 'Rye?', '2026-03-20'), ('c', 'user', 'Spelt?', '2026-03-21');
expect:
  output: [{contains: {title: Bread, messages: [{role: user, content: "Rye?"}]}}]
