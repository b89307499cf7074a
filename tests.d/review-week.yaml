name: saves the review under the week's last day
tool: review-week
input: {date: 2026-03-18}
notes: [{date: 2026-03-16, content: Sowed the beans.}, {date: 2026-03-23, content: They came up.}]
mocks: {review-week: {replies: [A week of beans.]}}
expect:
  prompt: {contains: Sowed the beans., lacks: They came up.}
  calls: [{tool: write-card, with: {date: 2026-03-22, card_type: review, content: A week of beans.}}]
