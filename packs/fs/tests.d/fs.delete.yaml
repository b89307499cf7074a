name: keeps a folder with files unless told
tool: fs.delete
input: {path: sub}
vars: {fs_root: docs}
files: {docs/sub/a.txt: text}
approve: [fs.delete]
run: [fs.locate, fs.delete]
expect: {status: failed, files: {docs/sub/a.txt: text}}
