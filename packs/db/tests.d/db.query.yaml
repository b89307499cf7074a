name: binds its values
tool: db.query
input: {database: empty.db, sql: "SELECT :word AS word", values: {word: "'; --"}}
files: {empty.db: ""}
run: [db.query]
expect:
  output: [{word: "'; --"}]
---
name: cannot write
tool: db.query
input: {database: empty.db, sql: CREATE TABLE t (n)}
files: {empty.db: ""}
run: [db.query]
expect: {status: denied, files: {empty.db: ""}}
