name: embeddings.similarity
display_name: Rank texts by meaning
description: Scores each text by its cosine similarity to a query, from -1 to 1, and gives the nearest first.
template_version: 1
tags: [embeddings]
risk: read-remote
requires: [python3]
requires_vars:
  embeddings_url: the base of an OpenAI-compatible API, such as http://127.0.0.1:11434/v1
  embeddings_model: an embedding model there, such as nomic-embed-text
input_schema:
  type: object
  properties:
    query: {type: string, minLength: 1}
    texts: {type: array, minItems: 1, maxItems: 2047, items: {type: string, minLength: 1}}
  required: [query, texts]
output_schema:
  type: array
  items:
    type: object
    properties: {score: {type: number}, text: {type: string}}
    required: [score, text]
context:
  - {id: vectors, tool: embeddings.encode, with: {texts: "{{ [query] + texts }}"}}
stdin: "{{ [texts, context.vectors] }}"
output: json
shell: [python3, -I, -X, utf8, -c]
script: |
  import json, math, sys

  def cosine(a: list[float], b: list[float]) -> float:
      lengths = math.hypot(*a) * math.hypot(*b)
      return round(sum(x * y for x, y in zip(a, b)) / lengths, 6) if lengths else 0.0

  texts, (query, *vectors) = json.load(sys.stdin)
  if len(vectors) != len(texts):
      sys.exit(f"the endpoint gave {len(vectors) + 1} vectors for {len(texts) + 1} texts")
  rows = [{"score": cosine(query, vector), "text": text} for text, vector in zip(texts, vectors)]
  json.dump(sorted(rows, key=lambda row: -row["score"]), sys.stdout)
