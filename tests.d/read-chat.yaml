name: reads round a position
tool: read-chat
input: {session_id: c, position: 3, limit: 1}
sql: |
  INSERT INTO chats (session_id) VALUES ('c');
  INSERT INTO messages (session_id, role, content) VALUES ('c', 'user', 'one'), ('c', 'assistant', 'two'), ('c', 'user', 'three');
expect:
  output: {contains: {message_count: 3, messages: [{contains: {position: 3, content: three}}]}}
