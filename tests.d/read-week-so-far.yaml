name: starts on Monday, and looks back a week
tool: read-week-so-far
input: {date: 2026-03-17}
notes: [{date: 2026-03-10, content: Sowed the beans today.}, {date: 2026-03-16, content: Three short words.}]
expect:
  output:
    contains:
      title: Tuesday, 17 March 2026
      days: [{contains: {weekday: Mon, words: 3}}, {contains: {weekday: Tue, notes: 0}}]
      earlier: [{contains: {ago: A week ago}}]
