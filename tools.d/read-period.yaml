name: read-period
display_name: Read a week or a month
description: >-
  The week, from Monday, or the month that a day lies in: its notes, shortened, its chats, and its topics and tags by
  the number of days that had them. A topic is a heading, a linked page or a tag.
template_version: 2
tags: [journal]
mode: query
risk: read-local
input_schema:
  type: object
  properties:
    date: {type: string, format: date, default: today, description: Any day of it.}
    span: {enum: [week, month], default: week}
output_schema: {type: object, required: [from, to, title, notes, chats, topics, tags]}
returns: row
query: |
  WITH period (first_day, last_day) AS (
    SELECT date(:date, '-6 days', 'weekday 1'), date(:date, 'weekday 0') WHERE :span = 'week'
    UNION ALL
    SELECT date(:date, 'start of month'), date(:date, 'start of month', '+1 month', '-1 day') WHERE :span = 'month'
  ),
  written AS MATERIALIZED (
    SELECT id, entry_id, date, with_blocks(content, blocks) AS content, tags, metadata, created_at
    FROM period, notes_and_blocks WHERE date BETWEEN first_day AND last_day
  ),
  lately AS MATERIALIZED (
    SELECT date, content, tags, date >= first_day AS is_own FROM period, notes WHERE date BETWEEN date(first_day, '-28 days') AND last_day
  ),
  mentions AS (
    SELECT date, is_own, value FROM lately, json_each(topics(content, (SELECT template FROM mirror)))
    UNION ALL SELECT date, is_own, value FROM lately, json_each(lately.tags)
  ),
  -- What nearly every day has lately is a habit of writing, and says nothing about these days.
  topic AS (
    SELECT min(value) FILTER (WHERE is_own) AS name, count(DISTINCT date) FILTER (WHERE is_own) AS days, sum(is_own) AS times
    FROM mentions GROUP BY as_tag(value)
    HAVING days > 0 AND count(DISTINCT date) < max(10, 0.7 * (SELECT count(DISTINCT date) FROM lately))
    ORDER BY days DESC, times DESC, min(date), name LIMIT 8
  ),
  talked AS (
    SELECT session_id, title, max(date) AS date, count(*) AS message_count
    FROM period, messages JOIN chats USING (session_id) WHERE date BETWEEN first_day AND last_day GROUP BY session_id
  ),
  used AS (SELECT value AS tag, count(DISTINCT date) AS days FROM written, json_each(written.tags) GROUP BY value)
  SELECT first_day AS "from", last_day AS "to",
    format_date(first_day, iif(:span = 'week', 'The week of %-d %B %Y', '%B %Y')) AS title,
    -- The notes share about 24,000 characters, so that a month fits a small model.
    (SELECT json_group_array(json_object(
       'entry_id', entry_id, 'date', date, 'title', note_title(entry_id, metadata), 'metadata', json(metadata),
       'words', word_count(content), 'opening', shorten(opening(content, (SELECT template FROM mirror)), 110),
       'prose', shorten(without_links(prose(content)), max(100, 24000 / (SELECT count(*) FROM written)))) ORDER BY date, created_at, id)
     FROM written) AS "notes:json",
    (SELECT json_group_array(json_object('session_id', session_id, 'title', title, 'date', date,
                                         'message_count', message_count) ORDER BY date)
     FROM talked) AS "chats:json",
    (SELECT json_group_array(json_object('topic', name, 'days', days)) FROM topic) AS "topics:json",
    (SELECT json_group_array(json_object('tag', tag, 'days', days) ORDER BY days DESC, tag) FROM used) AS "tags:json"
  FROM period
