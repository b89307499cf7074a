name: a full path stays as it is
tool: docs.docx
input: {path: /srv/a.docx}
mocks: {docs.docx: {}}
expect:
  command: {contains: [--sandbox, /srv/a.docx]}
