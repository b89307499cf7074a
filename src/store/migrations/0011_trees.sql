-- 0011_trees.rs runs after this, and fills the trees of retries and clean-ups.

-- A run that no trigger started has no trigger's name.
ALTER TABLE runs ALTER COLUMN trigger_name DROP NOT NULL;
DROP INDEX runs_by_trigger;
UPDATE runs SET trigger_name = NULL WHERE trigger_name = 'manual';
CREATE INDEX runs_by_trigger ON runs (trigger_name) WHERE trigger_name IS NOT NULL AND parent_run_id IS NULL;

UPDATE runs SET origin = json_set(origin, '$.is_input_lost', json('true')) WHERE origin ->> 'input_loss' IS NOT NULL;
UPDATE runs SET origin = json_set(origin, '$.now', queued_at) WHERE origin IS NOT NULL AND origin ->> 'now' IS NULL;

ALTER TABLE runs ADD COLUMN skip_reason TEXT;
UPDATE runs SET skip_reason = CASE
    WHEN hint = 'it is up to date' THEN 'up_to_date'
    WHEN hint GLOB 'its `skip_if` was true*' THEN 'condition'
    WHEN hint GLOB 'lock `*' THEN 'lock'
    WHEN hint = 'its query found no rows' THEN 'no_rows'
    WHEN hint GLOB 'no model has been chosen*' THEN 'no_model'
    ELSE 'other' END
WHERE status <> 'completed' AND status = 'skipped';

ALTER TABLE runs ADD COLUMN age INTEGER NOT NULL DEFAULT 0; -- of a copy: how many trees back its work was done
ALTER TABLE runs ADD COLUMN dep_key TEXT; -- of a dependency: stands for its tool, its input and its sandbox
ALTER TABLE runs ADD COLUMN catalog INTEGER;
ALTER TABLE runs ADD COLUMN lock_file INTEGER; -- of a root: stands for the file in which its owner holds a byte
ALTER TABLE runs ADD COLUMN listener INTEGER; -- of a root: names the FIFO of the process that drives it
CREATE INDEX runs_by_dependency ON runs (cid, dep_key) WHERE dep_key IS NOT NULL;

-- A copy is no new run, so it is neither counted nor announced.
DROP TRIGGER run_added;
CREATE TRIGGER run_added AFTER INSERT ON runs WHEN new.age = 0 BEGIN
    INSERT INTO run_counts VALUES (new.tool_name, 1) ON CONFLICT DO UPDATE SET runs = runs + 1;
    INSERT INTO changes VALUES (NULL, new.run_id, 'queued', new.queued_at);
    INSERT INTO changes SELECT NULL, new.run_id, new.status, new.changed_at WHERE new.status = 'running';
    DELETE FROM changes WHERE id <= last_insert_rowid() / 250 * 250 - 10000;
END;
DROP TRIGGER run_removed;
CREATE TRIGGER run_removed AFTER DELETE ON runs WHEN old.age = 0 BEGIN
    UPDATE run_counts SET runs = runs - 1 WHERE tool_name = old.tool_name;
END;

-- The definitions that runs ran. `digests` is a JSON list.
CREATE TABLE definitions (digest TEXT PRIMARY KEY, definition TEXT NOT NULL);
CREATE TABLE catalogs (id INTEGER PRIMARY KEY, digests TEXT NOT NULL);

-- `id` is the order of arrival. `under` is the holder whose calls stand in this line, or `nobody`.
ALTER TABLE locks RENAME TO old_locks;
CREATE TABLE locks (
    id INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL UNIQUE,
    cid TEXT NOT NULL,
    name TEXT NOT NULL,
    under TEXT NOT NULL,
    state TEXT NOT NULL
);
CREATE INDEX locks_in_line ON locks (name, state, under);
CREATE INDEX locks_by_tree ON locks (cid, state);
INSERT OR IGNORE INTO locks
SELECT NULL, run_id, cid, substr(name, 1, instr(name || char(10), char(10)) - 1),
       iif(instr(name, char(10)), substr(name, -16), 'nobody'),
       iif(is_held, 'held', iif(status = 'queued', 'waiting', 'parked'))
FROM old_locks CROSS JOIN runs USING (run_id) WHERE completed_at IS NULL ORDER BY old_locks.rowid;
DROP TABLE old_locks;

-- Who waits for a run, other than its caller.
CREATE TABLE waits (run_id TEXT NOT NULL, waiter TEXT NOT NULL, PRIMARY KEY (run_id, waiter)) WITHOUT ROWID;

-- `debt` holds what a later process needs to do the `finally`.
ALTER TABLE owed_cleanups RENAME TO old_cleanups;
CREATE TABLE owed_cleanups (run_id TEXT NOT NULL UNIQUE, cid TEXT NOT NULL, debt TEXT NOT NULL);
INSERT OR IGNORE INTO owed_cleanups SELECT run_id, cid, '{}' FROM old_cleanups ORDER BY rowid;
DROP TABLE old_cleanups;

UPDATE jobs SET kind = 'cleanup' WHERE kind = 'detached'
    AND run_id IN (SELECT run_id FROM runs WHERE run_id = jobs.run_id AND origin ->> 'cleans_up_after' IS NOT NULL);
UPDATE jobs SET is_first = 1 WHERE id IN (SELECT min(id) FROM jobs WHERE owner IS NULL GROUP BY kind, name, keeper);
