name: overwrites nothing
tool: fs.write
input: {path: a.txt, content: new}
vars: {fs_root: docs}
files: {docs/a.txt: old}
run: [fs.locate, fs.write]
expect: {error: exists already, files: {docs/a.txt: old}}
