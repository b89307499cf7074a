description: Answers a question, calling tools as it needs them.
input_schema:
  type: object
  required: [question]
  properties:
    question: {type: string, description: What to ask.}
system_prompt: Answer briefly. Say so when you do not know.
prompt: "{{ question }}"
can_call: []  # the tools that the model may call
