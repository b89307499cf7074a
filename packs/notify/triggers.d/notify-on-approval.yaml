name: notify-on-approval
description: Tells you about each run that parks to wait for approval.
template_version: 2
event: run.awaiting_approval
invokes: notify.run
retry_for: 12h
