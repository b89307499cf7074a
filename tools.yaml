# This repository is itself a workspace. Its notes are two made-up weeks, 2026-03-12 to 2026-03-25.
notes_dir: examples/journal
