name: puts the nearest first
tool: embeddings.similarity
input: {query: cat, texts: [car, kitten]}
vars: {embeddings_url: "http://vectors.test/v1", embeddings_model: small}
mocks: {embeddings.encode: {with: {texts: [cat, car, kitten]}, output: [[1, 0], [0, 1], [2, 0]]}}
run: [embeddings.similarity]
expect:
  output: [{score: 1, text: kitten}, {score: 0, text: car}]
