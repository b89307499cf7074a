name: code.shell
display_name: Run shell commands
description: >-
  Runs a bash script in a sandbox with no network, and gives what it prints. It stops at the first command that
  fails. Files that it writes in its own folder are kept between runs, and shared with code.python.
template_version: 1
tags: [code]
risk: write-local
requires: [bash]
trust_level: sandboxed
container_slug: code
timeout: 2m
input_schema:
  type: object
  properties:
    code: {type: string, minLength: 1, maxLength: 30000, description: A bash script.}
    stdin: {type: string, description: What the script reads.}
  required: [code]
script: exec bash -e -o pipefail -c -- "${ARG_CODE:?it holds a NUL character}"
stdin: "{{ stdin }}"
