name: sends only that day's messages
tool: summarize-chat
input: {session_id: c, date: 2026-03-20}
sql: |
  INSERT INTO chats (session_id) VALUES ('c');
  INSERT INTO messages (session_id, role, content, date) VALUES ('c', 'user', 'Rye?', '2026-03-20'), ('c', 'user', 'Spelt?', '2026-03-21');
mocks: {summarize-chat: {replies: [About rye.]}}
expect: {prompt: {contains: "user: Rye?", lacks: Spelt}, output: About rye.}
