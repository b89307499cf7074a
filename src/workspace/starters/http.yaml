description: Asks a web service.
input_schema:
  type: object
  required: [query]
  properties:
    query: {type: string, description: What to look for.}
url: "https://example.com/search?q={{ query }}"
# secrets: [API_TOKEN]
# headers: {Authorization: "Bearer {{ secrets.API_TOKEN }}"}
