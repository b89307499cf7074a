name: overwrites no file
tool: audio.speak
input: {text: Hello, save_to: a.wav}
files: {a.wav: old}
run: [audio.speak]
expect: {error: exists already, files: {a.wav: old}}
