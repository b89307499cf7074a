name: db.execute
display_name: Change a database
description: Runs SQL that may change or drop anything in a SQLite file. All of its statements take effect, or none.
template_version: 1
tags: [db]
risk: destructive-local
input_schema:
  type: object
  properties:
    database: {type: string, minLength: 1, description: A SQLite file that exists. An empty file is a new database.}
    sql: {type: string, minLength: 1, description: "Statements, with :name for each value."}
    values: {type: object, description: "What each :name stands for."}
  required: [database, sql]
output_schema:
  type: object
  properties:
    changes: {type: integer, description: "Rows inserted, updated or deleted."}
    rows: {type: array, description: What a RETURNING or a last SELECT gave.}
  required: [changes, rows]
database: "{{ database }}"
query_from: sql
values_from: values
returns: changes
