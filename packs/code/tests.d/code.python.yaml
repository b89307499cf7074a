name: passes the code as one argument
tool: code.python
input: {code: "print('a; b')", stdin: text}
mocks: {code.python: {}}
expect:
  command: [python3, -X, utf8, -c, "print('a; b')"]
  stdin: text
