name: read-week-so-far
display_name: Read the week so far
description: >-
  A day in its week: how much was written on each day since Monday and how it opened, the week's tags by the
  number of days that used them, and what was written a week, a month and a year before.
template_version: 3
tags: [journal]
mode: query
risk: read-local
input_schema:
  type: object
  properties:
    date: {type: string, format: date, default: today, description: The last day. Nothing later is read.}
output_schema: {type: object, required: [title, days, tags, earlier]}
returns: row
query: |
  WITH RECURSIVE week (day) AS (
    SELECT date(:date, '-6 days', 'weekday 1')
    UNION ALL SELECT date(day, '+1 day') FROM week WHERE day < :date
  ),
  earlier (ago, day) AS (
    VALUES ('A week ago', date(:date, '-7 days')),
      ('A month ago', date(:date, '-1 month', 'floor')),
      ('A year ago', date(:date, '-1 year', 'floor'))
  ),
  openings AS MATERIALIZED (
    SELECT date AS day, entry_id, shorten(text, 110) AS opening,
      row_number() OVER (PARTITION BY date ORDER BY created_at, id) AS position
    FROM (SELECT date, entry_id, created_at, id, opening(with_blocks(content, blocks), (SELECT template FROM mirror)) AS text
          FROM notes_and_blocks WHERE date IN (SELECT day FROM week UNION SELECT day FROM earlier) LIMIT -1)
    WHERE text IS NOT NULL
  ),
  days AS (
    SELECT day, count(id) AS notes, coalesce(sum(word_count(content)), 0) AS words
    FROM week LEFT JOIN notes ON date = day GROUP BY day
  ),
  used AS (
    SELECT value AS tag, count(DISTINCT date) AS days
    FROM notes, json_each(notes.tags) WHERE date IN week GROUP BY value
  )
  SELECT format_date(:date, '%A, %-d %B %Y') AS title,
    (SELECT json_group_array(json_object('date', days.day, 'weekday', format_date(days.day, '%a'),
                                         'notes', notes, 'words', words, 'opening', opening, 'entry_id', entry_id) ORDER BY days.day)
     FROM days LEFT JOIN openings ON openings.day = days.day AND position = 1) AS "days:json",
    (SELECT json_group_array(json_object('tag', tag, 'days', days) ORDER BY days DESC, tag) FROM used) AS "tags:json",
    (SELECT json_group_array(json_object('ago', ago, 'date', day, 'opening', opening, 'entry_id', entry_id) ORDER BY day DESC)
     FROM earlier JOIN openings USING (day) WHERE position = 1) AS "earlier:json"
