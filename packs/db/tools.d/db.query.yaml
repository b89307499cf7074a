name: db.query
display_name: Query a database
description: Runs SQL that only reads on a SQLite file, and gives the rows.
template_version: 1
tags: [db]
risk: read-local
input_schema:
  type: object
  properties:
    database: {type: string, minLength: 1, description: "A SQLite file, relative to the workspace."}
    sql: {type: string, minLength: 1, description: "A SELECT, with :name for each value."}
    values: {type: object, description: "The value of each :name."}
  required: [database, sql]
output_schema: {type: array, items: {type: object}}
database: "{{ database }}"
query_from: sql
values_from: values
