name: leaves a note that was edited meanwhile
tool: update-this-note
input: {entry_id: note-1, content: New, expected_content: Old}
notes: [Edited]
expect: {error: edited meanwhile, notes: [Edited]}
