name: counts the last day among its days
tool: read-recent-journals
input: {date: 2026-03-20, days: 2}
notes: [{date: 2026-03-18, content: Early}, {date: 2026-03-19, content: Inside}, {date: 2026-03-21, content: Late}]
expect:
  output: [{contains: {content: Inside}}]
