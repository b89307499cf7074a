name: says what to type for a parked run
tool: notify.run
input: {run_id: abc, tool_name: deploy, status: awaiting_approval}
vars: {notify_with: desktop}
mocks: {notify.desktop: {}}
expect:
  calls: [{tool: notify.desktop, with: {title: "deploy: awaiting approval", message: tools approve abc}}]
