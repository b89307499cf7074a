name: moves into a folder that ends in a slash
tool: fs.move
input: {path: a.txt, to: done/}
vars: {fs_root: docs}
files: {docs/a.txt: text}
run: [fs.locate, fs.move]
expect:
  files: {docs/a.txt: null, docs/done/a.txt: text}
