description: Has a model shorten a text.
params:
  text: {type: string, description: The text to shorten.}
# A `query` can read rows for the prompt, and a `write_query` can store the answer as :output.
transform_prompt: |
  Say this in one sentence:

  {{ text }}
