name: on-recording
description: Turns each recording that is dropped in recordings/ into a voice note.
template_version: 1
event: file.created
watch: "recordings/*.{flac,m4a,mp3,mp4,oga,ogg,opus,wav,webm,M4A,MP3,WAV}"
invokes: audio.note
