-- Logs are files now. The table `logs` keeps those of earlier formats until their runs go.
CREATE TABLE log_files (
    id INTEGER PRIMARY KEY, -- the order in which they began
    run_id TEXT NOT NULL UNIQUE REFERENCES runs (run_id) ON DELETE CASCADE,
    bytes INTEGER NOT NULL
);
CREATE TABLE log_total (bytes INTEGER NOT NULL);
INSERT INTO log_total VALUES (0);
CREATE TRIGGER log_added AFTER INSERT ON log_files BEGIN UPDATE log_total SET bytes = bytes + new.bytes; END;
CREATE TRIGGER log_grown AFTER UPDATE ON log_files BEGIN UPDATE log_total SET bytes = bytes + new.bytes - old.bytes; END;
CREATE TRIGGER log_removed AFTER DELETE ON log_files BEGIN UPDATE log_total SET bytes = bytes - old.bytes; END;
ALTER TABLE runs ADD COLUMN log_missing TEXT;

-- How each trigger stands. It is kept here because retention removes the runs that it comes from.
ALTER TABLE triggers ADD COLUMN enabled_at TEXT; -- null while it is disabled
ALTER TABLE triggers ADD COLUMN expects_seconds REAL; -- `expect_success_every`
ALTER TABLE triggers ADD COLUMN succeeded_at TEXT;
ALTER TABLE triggers ADD COLUMN made_up_by TEXT; -- a retry or backfill that succeeded after its last run
ALTER TABLE triggers ADD COLUMN failures INTEGER NOT NULL DEFAULT 0; -- since its last success
ALTER TABLE triggers ADD COLUMN failing_since TEXT;
ALTER TABLE triggers ADD COLUMN failed_run_id TEXT;
ALTER TABLE triggers ADD COLUMN overdue_told_at TEXT;
ALTER TABLE triggers ADD COLUMN miss TEXT; -- the slots passed over since its last run ended
ALTER TABLE triggers ADD COLUMN untold_miss TEXT; -- the first of those, until its event is queued
ALTER TABLE triggers ADD COLUMN secret TEXT; -- the variable that opens its webhook
CREATE INDEX triggers_with_secrets ON triggers (secret) WHERE secret IS NOT NULL;
CREATE INDEX triggers_watched_over ON triggers (name) WHERE expects_seconds IS NOT NULL OR untold_miss IS NOT NULL;

UPDATE triggers SET enabled_at = iif(definition ->> 'enabled', since, NULL), succeeded_at = (
    SELECT max(completed_at) FROM runs
    WHERE trigger_name = triggers.name AND trigger_name <> 'manual' AND parent_run_id IS NULL
      AND status IN ('completed', 'skipped'));
UPDATE triggers SET (failures, failing_since, failed_run_id) = (
    SELECT count(*), min(completed_at), substr(max(completed_at || run_id), -16) FROM runs
    WHERE trigger_name = triggers.name AND trigger_name <> 'manual' AND parent_run_id IS NULL
      AND status IN ('failed', 'timed_out', 'interrupted') AND completed_at > ifnull(triggers.succeeded_at, ''));

-- Stretches of a trigger's slots whose work is done, and completed runs that were about a day and have been removed.
CREATE TABLE done_slots (
    trigger_name TEXT NOT NULL,
    first TEXT NOT NULL,
    last TEXT NOT NULL,
    PRIMARY KEY (trigger_name, first)
) WITHOUT ROWID;
INSERT OR IGNORE INTO done_slots SELECT trigger_name, scheduled_for, scheduled_for FROM runs
WHERE trigger_name <> 'manual' AND parent_run_id IS NULL AND scheduled_for IS NOT NULL AND status IN ('completed', 'skipped');
CREATE TABLE done_days (
    tool_name TEXT NOT NULL,
    scope TEXT NOT NULL, -- its dates, and a digest of each other value
    fell_back INTEGER NOT NULL,
    PRIMARY KEY (tool_name, scope)
) WITHOUT ROWID;

-- For each throttled trigger and each thing that it hears about: its quiet time, and what was held back in it.
CREATE TABLE throttles (
    trigger_name TEXT NOT NULL,
    subject TEXT NOT NULL,
    event TEXT NOT NULL,
    until TEXT NOT NULL,
    held INTEGER NOT NULL,
    latest TEXT, -- the work of a job for the last of them
    PRIMARY KEY (trigger_name, subject)
);

-- Failed handlers that `retry_for` will queue again.
CREATE TABLE retries (run_id TEXT PRIMARY KEY REFERENCES runs (run_id) ON DELETE CASCADE, due_at TEXT NOT NULL) WITHOUT ROWID;

-- The latest pause of all schedules: one row at most.
CREATE TABLE pause (since TEXT NOT NULL, until TEXT, reason TEXT);

-- The boot of the machine in which each `@reboot` trigger last fired.
CREATE INDEX triggers_at_boot ON triggers (name) WHERE schedule LIKE '@reboot%';
CREATE TABLE boots (trigger_name TEXT PRIMARY KEY, boot_id TEXT NOT NULL) WITHOUT ROWID;
