name: embeddings.encode
display_name: Embed texts
description: Gives a vector for each text, in order, from your OpenAI-compatible endpoint.
template_version: 1
tags: [embeddings]
risk: read-remote
requires_vars:
  embeddings_url: the base of an OpenAI-compatible API, such as http://127.0.0.1:11434/v1
  embeddings_model: an embedding model there, such as nomic-embed-text
optional_secrets: [EMBEDDINGS_API_KEY]
retry: 3
idempotent: true
input_schema:
  type: object
  properties:
    texts: {type: array, minItems: 1, maxItems: 2048, items: {type: string, minLength: 1}}
  required: [texts]
output_schema: {type: array, items: {type: array, items: {type: number}}}
url: "{{ vars.embeddings_url }}/embeddings"
headers: {Authorization: "{{ ('Bearer ' ~ secrets.EMBEDDINGS_API_KEY) if secrets.EMBEDDINGS_API_KEY }}"}
json: {model: "{{ vars.embeddings_model }}", input: "{{ texts }}", encoding_format: float}
output: json
result: "{{ response.body.data | sort(attribute='index') | map(attribute='embedding') | list }}"
