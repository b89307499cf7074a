name: gives the vectors in the order of the texts
tool: embeddings.encode
input: {texts: [a, b]}
vars: {embeddings_url: "http://vectors.test/v1", embeddings_model: small}
mocks:
  embeddings.encode:
    response: {body: {data: [{index: 1, embedding: [0, 1]}, {index: 0, embedding: [1, 0]}]}}
expect:
  request: {json: {contains: {model: small, input: [a, b]}}, headers: {}}
  output: [[1, 0], [0, 1]]
