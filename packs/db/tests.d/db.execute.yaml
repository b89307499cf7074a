name: asks first
tool: db.execute
input: {database: a.db, sql: DROP TABLE t}
expect: {parked: [db.execute]}
---
name: counts what it changed
tool: db.execute
input: {database: empty.db, sql: "CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)"}
files: {empty.db: ""}
approve: [db.execute]
run: [db.execute]
expect:
  output: {changes: 2, rows: []}
