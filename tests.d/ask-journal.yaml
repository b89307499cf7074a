name: searches first, and can write nothing
tool: ask-journal
now: 2026-03-25 09:00
input: {question: "When did I see the dentist?"}
notes: [{date: 2026-03-03, content: Saw the dentist.}]
mocks:
  ask-journal:
    replies: [{calls: [{tool: add-note, with: {content: Hello}}]}, On 3 March.]
expect:
  system_prompt: {contains: "Wednesday, 2026-03-25"}
  prompt: {contains: [2026-03-03, entry_id note-1]}
  never: [add-note]
