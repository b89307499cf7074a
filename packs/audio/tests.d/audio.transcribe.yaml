name: sends the key, the model and the language
tool: audio.transcribe
input: {path: a.wav, language: de}
vars: {audio_url: "http://speech.test/v1", audio_model: large}
env: {AUDIO_API_KEY: key}
mocks: {audio.transcribe: {response: {body: {text: " Guten Tag. "}}}}
expect:
  request: {headers: {authorization: Bearer key}, form: {model: large, language: de, response_format: json}}
  output: Guten Tag.
---
name: uploads only recordings
tool: audio.transcribe
input: {path: .env}
vars: {audio_url: "http://speech.test/v1"}
expect: {error: invalid input}
