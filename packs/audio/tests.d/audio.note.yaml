name: saves what was said as a voice note
tool: audio.note
input: {path: recordings/a.wav}
vars: {audio_url: "http://speech.test/v1"}
mocks: {audio.transcribe: {response: {body: {text: " Buy milk. "}}}}
expect:
  calls: [{tool: audio.transcribe, request: {url: "http://speech.test/v1/audio/transcriptions"}}]
  notes: [{content: Buy milk., entry_type: voice, metadata: {recording: recordings/a.wav}}]
---
name: skips silence
tool: audio.note
input: {path: recordings/a.wav}
vars: {audio_url: "http://speech.test/v1"}
mocks: {audio.transcribe: {response: {body: {text: " "}}}}
expect: {status: skipped, notes: []}
