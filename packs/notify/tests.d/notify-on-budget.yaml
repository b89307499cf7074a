name: says which setting to raise
trigger: notify-on-budget
event: budget.exceeded
payload: {period: day, message: The budget for today is used up.}
vars: {notify_with: desktop}
mocks: {notify.desktop: {}}
expect:
  runs: [notify.budget]
  called:
    - tool: notify.desktop
      with: {message: {contains: [The budget for today is used up., Raise budget.day]}}
