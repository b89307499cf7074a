name: replaces once it is approved
tool: fs.replace
input: {path: a.txt, content: new}
vars: {fs_root: docs}
files: {docs/a.txt: old}
approve: [fs.replace]
run: [fs.locate, fs.replace]
expect:
  files: {docs/a.txt: new}
