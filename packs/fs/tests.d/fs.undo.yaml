name: says when there is nothing to take back
tool: fs.undo
input: {path: a.txt}
vars: {fs_root: docs}
files: {docs/a.txt: text}
run: [fs.locate, fs.undo]
expect: {error: no deletion or replacement, files: {docs/a.txt: text}}
