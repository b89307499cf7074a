name: notify-on-budget
description: Tells you when the budget for models is used up.
template_version: 1
event: budget.exceeded
invokes: notify.budget
