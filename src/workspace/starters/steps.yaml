description: Calls other tools in order.
steps:
  - id: first
    tool: SOME_TOOL
    with: {}  # its parameters; a later step sees this one's output as "{{ steps.first }}"
result: "{{ steps.first }}"
