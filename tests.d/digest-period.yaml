name: dates the card on the week's last day
tool: digest-period
input: {date: 2026-03-18}
notes: [{date: 2026-03-17, content: Sowed the beans today.}]
expect:
  card: {contains: [The week of 16 March 2026, Sowed the beans]}
  called: [{tool: write-card, with: {date: 2026-03-22, card_type: review}}]
