name: code.python
display_name: Run Python
description: >-
  Runs Python code in a sandbox with no network, and gives what it prints. Files that it writes in its own
  folder are kept between runs, and shared with code.shell.
template_version: 1
tags: [code]
risk: write-local
requires: [python3]
trust_level: sandboxed
container_slug: code
timeout: 2m
input_schema:
  type: object
  properties:
    code: {type: string, minLength: 1, maxLength: 30000, description: A Python program.}
    stdin: {type: string, description: What it reads on standard input.}
  required: [code]
command: [python3, -X, utf8, -c, "{{ code }}"]
stdin: "{{ stdin }}"
