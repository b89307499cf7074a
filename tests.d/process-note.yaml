name: cleans up a voice note
tool: process-note
input: {entry_id: note-1}
notes: [{content: um so I uh called the bank, entry_type: voice}]
mocks: {process-note: {replies: [I called the bank.]}}
expect: {notes: [I called the bank.]}
---
name: refuses a summary
tool: process-note
input: {entry_id: long}
sql: INSERT INTO notes (entry_id, entry_type, content) VALUES ('long', 'voice', replace(hex(zeroblob(100)), '00', 'word '))
mocks: {process-note: {replies: [Words.]}}
expect: {error: summarized the note, notes: [{content: {contains: word word}}]}
---
name: leaves a typed note alone
tool: process-note
input: {entry_id: note-1}
notes: [um typed]
expect: {status: skipped}
