name: picks up the tags in the text
tool: add-note
now: 2026-03-25 09:00
input: {content: "Ran 5 km #Health\n", tags: [sport]}
expect:
  notes: [{date: 2026-03-25, content: "Ran 5 km #Health", tags: {contains: [health, sport]}}]
