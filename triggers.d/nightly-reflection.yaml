name: nightly-reflection
description: Writes yesterday's card each night, and again up to three recent ones that have gone stale.
template_version: 2
type: schedule
schedule_time: "4:00"
invokes: process-day
scope: {date: yesterday}
catch_up: all
redo_stale: 3
