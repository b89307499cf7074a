-- A trigger's row outlives its file for a while. `triggers` has those whose file is there.
ALTER TABLE triggers RENAME TO known_triggers;
ALTER TABLE known_triggers ADD COLUMN removed_at TEXT;
ALTER TABLE known_triggers ADD COLUMN returned_at TEXT;
CREATE INDEX triggers_away ON known_triggers (removed_at) WHERE removed_at IS NOT NULL;
CREATE VIEW triggers AS SELECT * FROM known_triggers WHERE removed_at IS NULL;

ALTER TABLE known_triggers ADD COLUMN due_at TEXT; -- `next_slot` with its jitter
ALTER TABLE known_triggers ADD COLUMN earlier TEXT; -- the schedules that it had, while they have unplanned slots
ALTER TABLE known_triggers ADD COLUMN idle_at TEXT; -- when a run of it last found nothing to do
ALTER TABLE known_triggers ADD COLUMN has_slot_deadline INTEGER NOT NULL DEFAULT 0; -- `expect_success_within`
UPDATE known_triggers SET due_at = next_slot;
DROP INDEX triggers_watched_over;
CREATE INDEX triggers_watched_over ON known_triggers (name)
WHERE expects_seconds IS NOT NULL OR has_slot_deadline OR untold_miss IS NOT NULL;

-- The stored definitions say `catch_up: latest` also where the file says nothing, so the files are read again.
UPDATE files SET stamp = 0, digest = '' WHERE path GLOB 'triggers.d/*';

-- The days whose work a dated trigger has not done. `dates` is the part of its input that names the day.
CREATE TABLE undone_days (
    trigger_name TEXT NOT NULL,
    dates TEXT NOT NULL,
    slot TEXT NOT NULL, -- the first of that day that was not done
    reason TEXT NOT NULL,
    failed_at TEXT, -- if that slot's run failed
    PRIMARY KEY (trigger_name, dates)
) WITHOUT ROWID;

-- Runs that `run --at` recorded, until their time comes and they join the queue.
CREATE TABLE timed_runs (run_id TEXT PRIMARY KEY REFERENCES runs (run_id) ON DELETE CASCADE, due_at TEXT NOT NULL) WITHOUT ROWID;
