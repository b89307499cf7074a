name: reads some of the lines
tool: fs.read
input: {path: a.txt, first_line: 2, lines: 1}
vars: {fs_root: docs}
files: {docs/a.txt: "one\ntwo\nthree\n"}
run: [fs.locate, fs.read]
expect: {output: two}
