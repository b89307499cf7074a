name: audio.note
display_name: Turn a recording into a note
description: >-
  Transcribes a recording and saves it as today's voice note, which the on-transcription trigger then cleans up.
  A recording in which nothing is said is skipped.
template_version: 1
tags: [audio]
risk: write-local
requires_vars:
  audio_url: the base of an OpenAI-compatible API that transcribes, such as https://api.openai.com/v1
scope_keys: [path]
context:
  - {id: text, tool: audio.transcribe}
skip_if: not context.text
steps:
  - {tool: audio.save-note, with: {text: "{{ context.text }}"}}
