name: only a note that was added on its day has a time
tool: read-days-notes
now: 2026-03-25 09:30
input: {date: today}
notes: [Now, {date: yesterday, content: Before}]
expect:
  output: [{contains: {content: Now, time: "09:30"}}]
