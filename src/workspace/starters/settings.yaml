# Settings for this workspace. All are optional: `tools schema settings` lists them.

# A folder of Markdown daily notes for the journal tools to read. It is never written.
# notes_dir: ~/notes

# The zone that days and schedules are counted in. Without it: TZ, else the system's.
# timezone: Europe/Berlin

# How long finished runs are kept. Without it: for ever.
# retention: 90d

# Nothing is sent to a model until you choose one with `tools model use PROVIDER/ID`.
