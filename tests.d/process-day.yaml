name: the model sees only that day, and cannot write for another
tool: process-day
input: {date: 2026-03-20}
notes: [{date: 2026-03-20, content: Walked to the lake.}, {date: 2026-03-21, content: Stayed in.}]
mocks:
  process-day:
    replies:
      - calls: [{tool: write-card, with: {content: You walked., date: 2020-01-01, card_type: other}}]
      - Saved.
expect:
  prompt: {contains: Walked to the lake., lacks: Stayed in.}
  calls: [{tool: write-card, with: {date: 2026-03-20, card_type: reflection}}]
  card: You walked.
---
name: saves the answer of a model that calls nothing
tool: process-day
notes: [{date: yesterday, content: Walked to the lake.}]
mocks: {process-day: {replies: [You walked.]}}
expect: {card: You walked.}
---
name: writes a digest without a model
tool: process-day
model: none
notes: [{date: yesterday, content: Walked to the lake.}]
expect: {called: [digest-day], card: {contains: made without a model}}
---
name: asks no model about an empty day
tool: process-day
expect: {status: skipped}
