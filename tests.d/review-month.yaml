name: digests the whole month without a model
tool: review-month
model: none
input: {date: 2026-03-18}
notes: [{date: 2026-03-02, content: Sowed the beans today.}]
expect:
  card: {contains: ["# March 2026", Sowed the beans]}
