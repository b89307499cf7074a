name: reflects on the day that has ended
trigger: nightly-reflection
at: 2026-03-25 04:00
expect:
  runs: [{tool: process-day, with: {date: 2026-03-24}}]
