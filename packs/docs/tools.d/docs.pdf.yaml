name: docs.pdf
display_name: Text of a PDF
description: The text of a PDF, or of some of its pages. A scan has none.
template_version: 1
tags: [docs]
risk: read-local
requires: [pdftotext]
timeout: 5m
input_schema:
  type: object
  properties:
    path: {type: string, minLength: 1, description: "A PDF file, relative to the workspace."}
    first_page: {type: integer, minimum: 1, default: 1}
    last_page: {type: integer, minimum: 1}
    layout: {type: boolean, default: false, description: Keep columns and tables as they are laid out.}
  required: [path]
command:
  - pdftotext
  - -enc
  - UTF-8
  - -nopgbrk
  - "{{ ['-f', first_page] }}"
  - "{{ ['-l', last_page] if last_page }}"
  - "{{ '-layout' if layout }}"
  - "{{ '' if path is startingwith '/' else './' }}{{ path }}"
  - "-"
