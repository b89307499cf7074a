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
  written AS MATERIALIZED (
    SELECT entry_id, date, date > recent OR :older AS is_read, value ->> 'task' AS task, value ->> 'key' AS identity,
      value ->> 'state' AS state, max(date, coalesce(value ->> 'closed_on', date)) AS closed_on,
      row_number() OVER (ORDER BY date, created_at, notes.id, item.key) AS position
    FROM span, notes, json_each(tasks(content)) AS item
    WHERE date <= :date AND (:older OR date > recent
      OR (date > date(:date, '-366 days') AND (instr(content, substr(:date, 1, 8)) OR instr(content, substr(done_since, 1, 8)))))
  ),
  -- A task that is written again after it was closed begins a new turn.
  turns AS (
    SELECT written.*, total(state <> 'open') OVER (PARTITION BY identity ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS turn
    FROM span, written WHERE is_read OR (state = 'done' AND closed_on BETWEEN done_since AND :date)
  ),
  mentions AS (
    SELECT entry_id, date, task, closed_on, position, iif(closed_on > :date, 'open', state) AS state,
      min(date) OVER (PARTITION BY identity, turn) AS since,
      row_number() OVER (PARTITION BY identity ORDER BY iif(closed_on > :date, date, closed_on) DESC, position DESC) AS age
    FROM turns
  ),
  latest AS (
    SELECT mentions.*, state = 'open' AND date <= recent AS is_old, sum(state = 'open') OVER () AS all_open,
      row_number() OVER (PARTITION BY state = 'open' AND date <= recent ORDER BY since DESC, position) AS place
    FROM span, mentions WHERE age = 1 AND (state = 'open' OR (state = 'done' AND closed_on >= done_since))
  )
  SELECT task, state, since, iif(state = 'done', closed_on, NULL) AS done_on,
    CAST(julianday(iif(state = 'done', closed_on, :date)) - julianday(since) AS INTEGER) AS days_open, entry_id, all_open
  FROM latest
  WHERE NOT is_old OR place <= 15
  ORDER BY since DESC, position
