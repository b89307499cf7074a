name: monthly-review
description: Reviews the past month on the first of each month.
template_version: 1
enabled: false
type: schedule
cron: "45 4 1 * *"
invokes: review-month
scope: {date: yesterday}
catch_up: all
