name: digest-period
display_name: Digest a week or a month
description: Writes the card of a week or a month without a model. It has its topics, each day's opening, the chats, the tasks and the tags.
template_version: 2
tags: [journal]
mode: steps
risk: write-local
produces: card
input_schema:
  type: object
  properties:
    date: {type: string, format: date, default: yesterday, description: Any day of it.}
    span: {enum: [week, month], default: week}
output_schema: {type: string}
context:
  - {id: period, tool: read-period, with: {date: "{{ date }}", span: "{{ span }}"}}
  - {id: tasks, tool: read-tasks, with: {date: "{{ context.period.to }}", done_since: "{{ context.period.from }}", days: 31, older: true}}
skip_if: not context.period.notes and not context.period.chats
steps:
  - id: card
    tool: write-card
    with:
      date: "{{ context.period.to }}"
      card_type: review
      content: |
        {% macro some(number, noun) %}{{ number }} {{ noun }}{{ "s" if number != 1 }}{% endmacro -%}
        {% set period = context.period -%}
        # {{ period.title }}

        A digest of {{ some(period.notes | length, "note") }} ({{ some(period.notes | map(attribute="words") | sum, "word") }})
        {%- if period.chats %} and {{ some(period.chats | length, "chat") }}{% endif %}, made without a model.
        {% if period.topics %}
        ## What it was about

        {% for it in period.topics %}{{ it.topic }}{% if it.days > 1 %} ({{ it.days }} days){% endif %}{{ ", " if not loop.last }}{% endfor %}
        {% endif %}
        {%- for note in period.notes if note.title or note.opening %}
        {{- "\n## The days\n\n" if loop.first -}}
        - **{{ note.date | strftime("%a %-d") }}** {{ [note.title, note.opening] | select | join(": ") }}
        {% endfor %}

        {%- for chat in period.chats[:30] %}
        {{- "\n## Chats\n\n" if loop.first -}}
        - **{{ chat.date | strftime("%a %-d") }}** {{ chat.title or "Untitled" }} ({{ some(chat.message_count, "message") }})
        {% endfor %}{% if period.chats[30:] %}- and {{ period.chats[30:] | length }} more
        {% endif %}

        {%- for task in context.tasks if task.state == "done" %}
        {{- "\n## Done\n\n" if loop.first -}}
        - [x] {{ task.task }} ({{ task.done_on | strftime("%a %-d") }})
        {% endfor %}

        {%- for task in context.tasks if task.state == "open" %}
        {{- "\n## Open tasks\n\n" if loop.first -}}
        - [ ] {{ task.task }} (since {{ task.since | strftime("%-d %b %Y" if task.days_open > 300 else "%-d %b") }})
        {% if loop.last and task.all_open > loop.index %}- and {{ task.all_open - loop.index }} older
        {% endif %}{% endfor %}

        {%- if period.tags %}
        ## Tags

        {% for used in period.tags[:20] %}#{{ used.tag }} ({{ some(used.days, "day") }}){{ ", " if not loop.last }}{% endfor %}
        {% endif -%}
result: "{{ steps.card.content }}"
