name: audio.transcribe
display_name: Transcribe a recording
description: Uploads a recording to your OpenAI-compatible endpoint and gives what is said in it.
template_version: 1
tags: [audio]
risk: read-remote
requires_vars:
  audio_url: the base of an OpenAI-compatible API that transcribes, such as https://api.openai.com/v1
optional_secrets: [AUDIO_API_KEY]
timeout: 10m
retry: 3
idempotent: true
input_schema:
  type: object
  properties:
    path:
      type: string
      pattern: "\\.(flac|m4a|mp3|mp4|oga|ogg|opus|wav|webm|M4A|MP3|WAV)$"
      description: An audio file, relative to the workspace.
    language: {type: string, description: "A code such as en or de. Detected when left out."}
  required: [path]
output_schema: {type: string}
url: "{{ vars.audio_url }}/audio/transcriptions"
headers: {Authorization: "{{ ('Bearer ' ~ secrets.AUDIO_API_KEY) if secrets.AUDIO_API_KEY }}"}
files: {file: "{{ path }}"}
form: {model: "{{ vars.audio_model | default('whisper-1') }}", language: "{{ language }}", response_format: json}
output: json
result: "{{ response.body.text | trim }}"
