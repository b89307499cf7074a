description: Says what needs attention in this workspace.
mode: ops
# `tools add ops` brings a tool for each operation, with its parameters.
operation: status
