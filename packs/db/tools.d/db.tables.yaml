name: db.tables
display_name: List a database's tables
description: The tables and views of a SQLite file, each with the SQL that defines it.
template_version: 1
tags: [db]
risk: read-local
input_schema:
  type: object
  properties:
    database: {type: string, minLength: 1, description: "A SQLite file, relative to the workspace."}
  required: [database]
output_schema:
  type: array
  items:
    type: object
    properties: {name: {type: string}, type: {enum: [table, view]}, sql: {type: string}}
    required: [name, type, sql]
database: "{{ database }}"
query: |
  SELECT name, type, sql FROM sqlite_schema
  WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'
  ORDER BY name
