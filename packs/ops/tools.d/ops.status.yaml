name: ops.status
display_name: Show what needs attention
description: >-
  Says which jobs are failing, overdue, broken or waiting for approval, each with the run to look at,
  and what is running or comes next. Start here.
  A run by hand that failed is only in ops.history.
template_version: 1
tags: [ops]
mode: ops
operation: status
risk: read-local
