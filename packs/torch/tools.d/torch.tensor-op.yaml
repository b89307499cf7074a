name: torch.tensor-op
display_name: Tensor operation
description: Applies one PyTorch operation to one or two tensors, given as numbers or nested lists.
template_version: 1
tags: [torch]
risk: pure
requires_vars:
  torch_python: the full path of a Python that has PyTorch, such as /opt/torch/bin/python
timeout: 5m
input_schema:
  type: object
  properties:
    operation:
      enum: [add, sub, mul, div, pow, matmul, sum, mean, std, amin, amax, argmin, argmax, softmax, relu, sigmoid,
             tanh, exp, log, sqrt, transpose, inverse, det]
      description: The first six take `b` too.
    a: {type: [number, array]}
    b: {type: [number, array]}
    dim: {type: integer, description: For a reduction or softmax.}
    dtype: {enum: [float32, float64], default: float32}
    device: {type: string, pattern: "^(cpu|mps|cuda(:[0-9]+)?)$", default: cpu}
  required: [operation, a]
output_schema:
  type: object
  properties:
    values: {type: [number, array]}
    shape: {type: array, items: {type: integer}}
  required: [values, shape]
stdin: "{{ [operation, a, b, dim, dtype, device] }}"
output: json
command:
  - "{{ vars.torch_python }}"
  - -I
  - -c
  - |
    import json, sys, torch

    operation, a, b, dim, dtype, device = json.load(sys.stdin)
    takes_two: bool = operation in ("add", "sub", "mul", "div", "pow", "matmul")
    if takes_two != (b is not None):
        sys.exit(f"{operation} takes {'a and b' if takes_two else 'only a'}")
    options: dict[str, int] = dict(dim=dim) if dim is not None else dict(dim=-1) if operation == "softmax" else {}
    try:
        tensors = [torch.tensor(x, dtype=getattr(torch, dtype), device=device) for x in (a, b) if x is not None]
        result = getattr(torch, "t" if operation == "transpose" else operation)(*tensors, **options)
    except (RuntimeError, TypeError, ValueError, IndexError, AssertionError) as error:
        sys.exit(str(error).splitlines()[0])
    if not result.isfinite().all():
        sys.exit("the result holds NaN or infinity, which JSON cannot")
    json.dump(dict(values=result.tolist(), shape=list(result.shape)), sys.stdout)
