description: Answers a question, calling tools as it needs them.
params:
  question: {type: string, description: What to ask.}
system_prompt: Answer briefly. Say so when you do not know.
prompt: "{{ question }}"
can_call: []  # the tools that the model may call
