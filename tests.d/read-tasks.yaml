name: a task's latest mention decides
tool: read-tasks
input: {date: 2026-03-20}
notes:
  - {date: 2026-03-17, content: "- [ ] Call the bank\n- [ ] Fix the bike"}
  - {date: 2026-03-20, content: "- [x] Call the bank"}
  - {date: 2026-03-21, content: "- [x] Fix the bike"}
expect:
  output:
    contains:
      - {task: Call the bank, state: done, days_open: 3}
      - {task: Fix the bike, state: open, since: 2026-03-17}
