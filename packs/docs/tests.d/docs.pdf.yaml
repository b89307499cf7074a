name: a path cannot pass for an option
tool: docs.pdf
input: {path: -v.pdf, last_page: 2}
mocks: {docs.pdf: {}}
expect:
  command: [pdftotext, -enc, UTF-8, -nopgbrk, -f, 1, -l, 2, ./-v.pdf, "-"]
