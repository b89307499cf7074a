name: torch.devices
display_name: PyTorch devices
description: The devices that PyTorch can compute on here.
template_version: 1
tags: [torch]
risk: read-local
requires_vars:
  torch_python: the full path of a Python that has PyTorch, such as /opt/torch/bin/python
timeout: 5m
output_schema:
  type: array
  items:
    type: object
    properties: {device: {type: string}, name: {type: string}, torch: {type: string}}
    required: [device, name, torch]
output: json
command:
  - "{{ vars.torch_python }}"
  - -I
  - -c
  - |
    import json, sys, torch

    names: dict[str, str] = {"cpu": f"{torch.get_num_threads()} threads"}
    for index in range(torch.cuda.device_count()):
        names[f"cuda:{index}"] = torch.cuda.get_device_name(index)
    if torch.backends.mps.is_available():
        names["mps"] = "Apple GPU"
    json.dump([dict(device=device, name=name, torch=torch.__version__) for device, name in names.items()], sys.stdout)
