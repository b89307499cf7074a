name: weekly-review
description: Reviews the past week each Monday.
template_version: 1
enabled: false
type: schedule
cron: "30 4 * * 1"
invokes: review-week
scope: {date: yesterday}
catch_up: all
