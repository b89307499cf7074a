name: asks the chosen Python, apart from the user's modules
tool: torch.devices
vars: {torch_python: /opt/torch/bin/python}
mocks: {torch.devices: {output: [{device: cpu, name: 2 threads, torch: "2.9"}]}}
expect:
  command: {contains: [/opt/torch/bin/python, -I]}
