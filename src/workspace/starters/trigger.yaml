enabled: false
# Or `cron: "*/15 * * * *"`, or `event: note.created`.
schedule_time: "4:00"
invokes: SOME_TOOL
scope: {}  # the tool's parameters, such as {date: yesterday}
