name: audio.speak
display_name: Speak a text
description: Says a text aloud, or into a new WAV file.
template_version: 1
tags: [audio]
risk: write-local
requires: [espeak-ng]
timeout: 10m
input_schema:
  type: object
  properties:
    text: {type: string, minLength: 1}
    save_to: {type: string, pattern: "\\.wav$", description: "A new file, relative to the workspace."}
    voice: {type: string, pattern: "^[A-Za-z][A-Za-z0-9_+-]*$", default: en, description: One of `espeak-ng --voices`.}
    words_per_minute: {type: integer, minimum: 80, maximum: 450, default: 175}
  required: [text]
stdin: "{{ text }}"
script: |
  speak=(espeak-ng --stdin -b 1 -v "$ARG_VOICE" -s "$ARG_WORDS_PER_MINUTE")
  [ -n "${ARG_SAVE_TO-}" ] || exec "${speak[@]}"
  if [ -e "$ARG_SAVE_TO" ] || [ -L "$ARG_SAVE_TO" ]; then
    printf '%s exists already\n' "$ARG_SAVE_TO" >&2
    exit 1
  fi
  "${speak[@]}" -w "$ARG_SAVE_TO"
  # espeak-ng exits with 0 when it cannot write.
  [ -s "$ARG_SAVE_TO" ]
  printf 'wrote %s\n' "$ARG_SAVE_TO"
