name: lists what was done and what is open
tool: digest-day
input: {date: 2026-03-20}
notes:
  - {date: 2026-03-18, content: "- [ ] Call the bank\n- [ ] Fix the bike"}
  - {date: 2026-03-20, content: "A quiet day. #home\n\n- [x] Call the bank"}
expect:
  card: {contains: ["# Friday, 20 March 2026", "[x] Call the bank (after 2 days)", "[ ] Fix the bike (open for 2 days)", "#home"]}
---
name: skips an empty day
tool: digest-day
expect: {status: skipped, never: [write-card]}
