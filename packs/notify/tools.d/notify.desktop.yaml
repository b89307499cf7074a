name: notify.desktop
display_name: Notify the desktop
description: Shows a notification on this machine's Linux desktop.
template_version: 2
tags: [notify]
risk: write-local
requires: [notify-send]
timeout: 30s
input_schema:
  type: object
  properties:
    message: {type: string, minLength: 1}
    title: {type: string, minLength: 1, default: tools}
  required: [message]
# The body is markup, in which notify-send also reads backslash escapes.
env:
  SUMMARY: "{{ title[:200] }}"
  BODY: '{{ message[:2000] | replace("\\", "\\\\") | replace("&", "&amp;") | replace("<", "&lt;") | replace(">", "&gt;") }}'
script: |
  # cron does not say where the desktop's bus is.
  export DBUS_SESSION_BUS_ADDRESS=${DBUS_SESSION_BUS_ADDRESS:-unix:path=/run/user/$UID/bus}
  notify-send --app-name=tools -- "$SUMMARY" "$BODY"
