name: takes its text as it is, in any case
tool: fs.search
input: {text: A.B}
vars: {fs_root: docs}
files: {docs/sub/a.txt: "axb\na.b\n", docs/.env: a.b}
run: [fs.locate, fs.search]
expect:
  output: [{path: sub/a.txt, line: 2, text: a.b}]
