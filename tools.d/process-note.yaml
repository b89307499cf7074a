name: process-note
display_name: Clean up a voice note
description: >-
  Removes fillers from a voice note and fixes its punctuation, without summarizing. The raw transcription is
  kept. A typed note, or one that was already changed, is skipped.
template_version: 1
tags: [journal]
mode: transform
risk: write-local
scope_keys: [entry_id]
input_schema:
  type: object
  properties:
    entry_id: {type: string, minLength: 1, description: The note's id.}
context:
  - {id: note, tool: read-this-note}
skip_if: context.note.content != context.note.raw_transcription
transform_model: fast
transform_prompt: |
  Below is the transcript of a voice note. Remove fillers and false starts, and fix the punctuation.
  Keep the speaker's words, language and every point: do not summarize, answer or add anything.
  Reply with the cleaned text only.

  {{ context.note.content }}
write_query: |
  UPDATE notes SET content = :output
  WHERE entry_id = :entry_id
    AND content = (SELECT content FROM note_revisions WHERE entry_id = :entry_id AND revision = 1);

  SELECT fail('the note ' || :entry_id || ' was edited meanwhile, so it was left as it is') WHERE changes() = 0
