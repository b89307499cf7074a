name: leaves out what is private
tool: fs.list
vars: {fs_root: docs}
files: {docs/a.txt: abc, docs/.env: KEY=value}
run: [fs.locate, fs.list]
expect:
  output: [{contains: {path: a.txt, type: file, bytes: 3}}]
