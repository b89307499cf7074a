name: leaves standard input to the script
tool: code.shell
input: {code: wc -l, stdin: text}
mocks: {code.shell: {}}
expect: {stdin: text}
