name: read-tasks
display_name: Read tasks
description: >-
  The tasks in recent notes that were still open at the end of a day, newest first, and those done on that day.
  A task is a `- [ ]` line, or one that starts with TODO. Its latest mention decides, and it is done on its
  completion date if it has one. Each row has `all_open`, the number of all the open ones.
template_version: 3
tags: [journal]
mode: query
risk: read-local
input_schema:
  type: object
  properties:
    days: {type: integer, minimum: 1, maximum: 366, default: 14, description: "How many days, counting the last."}
    date: {type: string, format: date, default: today, description: The last day. Nothing later is read.}
    older: {type: boolean, default: false, description: "Also give the 15 newest open tasks from before those days, and count them all."}
    done_since: {type: string, format: date, description: Also give the tasks that were done from this day on.}
output_schema:
  type: array
  items: {type: object, required: [task, state, since, days_open]}
query: |
  WITH span (recent, done_since) AS (SELECT date(:date, -:days || ' days'), coalesce(:done_since, :date)),
  -- Without `older`, an older note counts only for the tasks that were ticked off in it, with a date.
  found (list) AS MATERIALIZED (
    SELECT latest_tasks(entry_id, date, created_at, content, iif(:older, NULL, date(recent, '+1 day')), done_since, :date)
    FROM span, notes
    WHERE date <= :date AND (:older OR date > recent
      OR (date > date(:date, '-366 days') AND (instr(content, substr(:date, 1, 8)) OR instr(content, substr(done_since, 1, 8)))))
  ),
  latest AS MATERIALIZED (
    SELECT value ->> 'task' AS task, value ->> 'state' AS state, value ->> 'since' AS since, value ->> 'changed_on' AS changed_on,
      value ->> 'entry_id' AS entry_id, item.key AS position, value ->> 'state' = 'open' AND value ->> 'date' <= recent AS is_old
    FROM span, found, json_each(list) AS item
  ),
  shown AS (
    SELECT * FROM latest WHERE NOT is_old
    UNION ALL SELECT * FROM (SELECT * FROM latest WHERE is_old ORDER BY since DESC, position LIMIT 15)
  )
  SELECT task, state, since, iif(state = 'done', changed_on, NULL) AS done_on,
    CAST(julianday(iif(state = 'done', changed_on, :date)) - julianday(since) AS INTEGER) AS days_open, entry_id,
    (SELECT count(*) FROM latest WHERE state = 'open') AS all_open
  FROM shown
  ORDER BY since DESC, position
