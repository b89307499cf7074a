name: refuses a path that leaves the folder
tool: fs.locate
input: {path: ../outside.txt}
vars: {fs_root: docs}
files: {docs/: "", outside.txt: secret}
run: [fs.locate]
expect: {error: is outside the folder}
---
name: refuses .env
tool: fs.locate
input: {path: .env}
vars: {fs_root: docs}
files: {docs/.env: KEY=value}
run: [fs.locate]
expect: {error: is private}
