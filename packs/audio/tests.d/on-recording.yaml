name: hears of a recording
trigger: on-recording
event: file.created
payload: {path: recordings/a.m4a}
vars: {audio_url: "http://speech.test/v1"}
expect:
  runs: [{tool: audio.note, with: {path: recordings/a.m4a}}]
---
name: passes over other files
trigger: on-recording
event: file.created
payload: {path: recordings/a.txt}
expect: {runs: []}
