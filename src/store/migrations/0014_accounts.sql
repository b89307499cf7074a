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

-- A day whose slot was still to come when the schedule was edited, until the planner has seen to it.
ALTER TABLE known_triggers ADD COLUMN pending_day TEXT;
-- The parameters that counted from its slot when it was last planned, for while its tool is missing.
ALTER TABLE known_triggers ADD COLUMN dating TEXT;

-- Format 2 took a skip for a lock as a success. Those that history still has become misses, and leave `done_slots`.
CREATE TEMP TABLE locked_out AS
SELECT trigger_name, scheduled_for AS slot, completed_at FROM runs
WHERE status <> 'completed' AND status = 'skipped' AND skip_reason = 'lock' AND parent_run_id IS NULL
  AND trigger_name IS NOT NULL AND scheduled_for IS NOT NULL;
CREATE INDEX temp.locked_out_by_slot ON locked_out (trigger_name, slot);
CREATE TEMP TABLE succeeded AS
SELECT trigger_name, scheduled_for AS slot, completed_at FROM runs
WHERE trigger_name IN (SELECT trigger_name FROM locked_out) AND parent_run_id IS NULL
  AND (status = 'completed' OR skip_reason = 'up_to_date');
DELETE FROM locked_out WHERE (trigger_name, slot) IN (SELECT trigger_name, slot FROM succeeded);

INSERT OR IGNORE INTO done_slots
SELECT trigger_name, strftime('%Y-%m-%dT%H:%M:%fZ', slot, '+0.001 seconds'), last
FROM locked_out JOIN done_slots USING (trigger_name) WHERE slot >= first AND slot < last;
UPDATE done_slots SET last = ifnull((
    SELECT strftime('%Y-%m-%dT%H:%M:%fZ', min(slot), '-0.001 seconds') FROM locked_out
    WHERE trigger_name = done_slots.trigger_name AND slot BETWEEN first AND last), last);
DELETE FROM done_slots WHERE last < first;

UPDATE known_triggers SET succeeded_at = (SELECT max(completed_at) FROM succeeded WHERE trigger_name = name)
WHERE made_up_by IS NULL AND succeeded_at <= (
    SELECT strftime('%Y-%m-%dT%H:%M:%fZ', max(completed_at), '+1 seconds') FROM locked_out WHERE trigger_name = name);
UPDATE known_triggers SET miss = (
    SELECT json_object('scheduled_for', min(slot), 'through', max(slot), 'count', count(*), 'reason', 'another run had its lock')
    FROM locked_out WHERE trigger_name = name AND completed_at > ifnull(succeeded_at, '') GROUP BY trigger_name)
WHERE miss IS NULL AND failures = 0;
DROP TABLE locked_out;
DROP TABLE succeeded;
