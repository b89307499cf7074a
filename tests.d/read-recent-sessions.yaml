name: sees nothing after its day
tool: read-recent-sessions
input: {date: 2026-03-20}
sql: |
  INSERT INTO chats (session_id) VALUES ('c');
  INSERT INTO messages (session_id, role, content, date) VALUES ('c', 'user', 'Rye?', '2026-03-20'), ('c', 'user', 'Spelt?', '2026-03-21');
expect:
  output: [{contains: {date: 2026-03-20, message_count: 1, opening: "Rye?"}}]
