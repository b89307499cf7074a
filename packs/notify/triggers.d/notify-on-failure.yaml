name: notify-on-failure
description: Tells you about each run that fails, times out or is interrupted.
template_version: 1
event: run.failed
invokes: notify.run
scope: {error: "{{ event.error }}"}
