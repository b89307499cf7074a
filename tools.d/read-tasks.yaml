name: read-tasks
display_name: Read tasks
description: >-
  The tasks in recent notes that were still open at the end of a day, newest first, and those ticked off in
  that day's notes. A task is a `- [ ]` line, or one that starts with TODO; its latest mention decides.
template_version: 1
tags: [journal]
mode: query
risk: read-local
input_schema:
  type: object
  properties:
    days: {type: integer, minimum: 1, maximum: 366, default: 14, description: "How many days, counting the last."}
    date: {type: string, format: date, default: today, description: The last day. Nothing later is read.}
output_schema:
  type: array
  items: {type: object, required: [task, state, since, days_open]}
query: |
  WITH markers (marker, state) AS (
    VALUES ('[ ] ', 'open'), ('[/] ', 'open'), ('[x] ', 'done'), ('[X] ', 'done'), ('[-] ', 'dropped'),
      ('TODO ', 'open'), ('TODO: ', 'open'), ('LATER ', 'open'), ('NOW ', 'open'), ('DOING ', 'open'),
      ('DONE ', 'done'), ('CANCELED ', 'dropped')
  ),
  items AS MATERIALIZED (
    SELECT date, ltrim(line.value, '-*+>0123456789.) ' || char(9)) AS item,
      row_number() OVER (ORDER BY date, created_at, notes.id, line.key) AS position
    FROM notes, json_each(lines(content)) AS line
    WHERE date > date(:date, -:days || ' days') AND date <= :date
  ),
  mentions AS (
    SELECT date, state, position, trim(substr(item, length(marker))) AS task
    FROM items JOIN markers ON substr(item, 1, length(marker)) = marker
  ),
  tasks AS (
    SELECT *, min(date) OVER same AS since, max(position) OVER same AS latest
    FROM mentions WINDOW same AS (PARTITION BY lower(task))
  )
  SELECT task, state, since, CAST(julianday(:date) - julianday(since) AS INTEGER) AS days_open
  FROM tasks
  WHERE position = latest AND task <> '' AND (state = 'open' OR (state = 'done' AND date = :date))
  ORDER BY since DESC, position
