name: a month ends on its own last day
tool: read-period
input: {date: 2028-02-10, span: month}
notes: [{date: 2028-02-29, content: Leap day}, {date: 2028-03-01, content: March}]
expect:
  output: {contains: {from: 2028-02-01, to: 2028-02-29, notes: [{contains: {entry_id: note-1}}]}}
