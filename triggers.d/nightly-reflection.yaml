name: nightly-reflection
description: Writes yesterday's card each night.
template_version: 1
type: schedule
schedule_time: "4:00"
invokes: process-day
scope: {date: yesterday}
catch_up: all
