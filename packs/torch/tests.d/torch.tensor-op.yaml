name: hands its operands over as data
tool: torch.tensor-op
input: {operation: add, a: [1, 2], b: 3}
vars: {torch_python: /opt/torch/bin/python}
mocks: {torch.tensor-op: {output: {values: [4, 5], shape: [2]}}}
expect:
  stdin: '["add",[1,2],3,null,"float32","cpu"]'
