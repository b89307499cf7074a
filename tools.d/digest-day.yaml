name: digest-day
display_name: Digest the day
description: >-
  Writes the day's card without a model: its entries, what was done and what is still open, its tags, and
  the week so far.
template_version: 3
tags: [journal]
mode: steps
risk: write-local
produces: card
scope_keys: [date]
input_schema:
  type: object
  properties:
    date: {type: string, format: date, default: yesterday, description: The day to digest.}
output_schema: {type: string}
context:
  - {id: notes, tool: read-days-notes}
  - {id: chats, tool: read-days-chats}
skip_if: not context.notes and not context.chats
steps:
  - {id: tasks, tool: read-tasks, with: {older: true}}
  - {id: week, tool: read-week-so-far}
  - id: card
    tool: write-card
    with:
      content: |
        {% macro some(number, noun) %}{{ number }} {{ noun }}{{ "s" if number != 1 }}{% endmacro -%}

        {% set week = steps.week -%}
        {% set done = steps.tasks | selectattr("state", "eq", "done") | list -%}
        {% set open = steps.tasks | selectattr("state", "eq", "open") | list -%}

        # {{ week.title }}

        A digest of {% if context.notes %}{{ some(context.notes | length, "note") }} ({{ some(week.days[-1].words, "word") }}){% endif %}
        {{- " and " if context.notes and context.chats }}{{ some(context.chats | length, "chat") if context.chats }}, made without a model.
        {% for note in context.notes if note.content[:6000] | prose %}
        {{- "\n## The day\n" if loop.first }}
        {% if note.time %}**{{ note.time }}{{ ", spoken" if note.entry_type == "voice" }}**
        {% endif %}{% if note.title %}**{{ note.title }}**
        {% endif %}{{ note.content[:6000] | prose }}{{ "… (the note goes on)" if note.content | length > 6000 }}
        {% endfor %}

        {%- if context.chats %}
        ## Chats

        {% for chat in context.chats -%}
        - **{{ chat.title or "Untitled" }}** ({{ some(chat.message_count, "message") }}): {{ (chat.summary or chat.messages[0].content) | split | join(" ") }}
        {% endfor %}{% endif %}

        {%- if done %}
        ## Done

        {% for task in done -%}
        - [x] {{ task.task }}{% if task.days_open %} (after {{ some(task.days_open, "day") }}){% endif %}
        {% endfor %}{% endif %}

        {%- if open %}
        ## Open tasks

        {% for task in open[:15] -%}
        - [ ] {{ task.task }}{% if task.days_open %} (open for {{ some(task.days_open, "day") }}){% endif %}
        {% endfor %}{% if open[0].all_open > 15 %}- and {{ open[0].all_open - 15 }} more
        {% endif %}{% endif %}

        {%- set day = namespace(tags=[]) %}
        {%- for note in context.notes %}{% set day.tags = day.tags + note.tags %}{% endfor %}
        {%- if day.tags %}
        ## Tags

        {% for used in week.tags if used.tag in day.tags -%}
        #{{ used.tag }}{% if used.days > 1 %} ({{ used.days }} days this week){% endif %}{{ ", " if not loop.last }}
        {%- endfor %}
        {% endif %}
        ## The week so far

        {% for day in week.days -%}
        - **{{ day.weekday }}** {% if day.notes %}({{ some(day.words, "word") }}){{ " " ~ day.opening if day.opening }}{% else %}no notes{% endif %}
        {% endfor %}

        {%- if week.earlier %}
        ## Looking back

        {% for day in week.earlier -%}
        - **{{ day.ago }}** {{ day.opening }}
        {% endfor %}{% endif -%}
result: "{{ steps.card.content }}"
