-- The settings' `vars` at the time, masked. Null where they were not kept.
ALTER TABLE catalogs ADD COLUMN vars TEXT;

-- Each hour in which runs were queued, such as 2026-03-25T12, and between which rows they lie.
CREATE TABLE run_hours (
    hour TEXT PRIMARY KEY,
    first_seq INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    is_summed INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX hours_to_sum ON run_hours (hour) WHERE NOT is_summed;
INSERT INTO run_hours SELECT substr(queued_at, 1, 13), min(seq), max(seq), 0 FROM runs WHERE age = 0 GROUP BY 1;

-- A `Total` of totals.rs. It counts only while its hour `is_summed`. `times` is the id of its durations.
CREATE TABLE hour_totals (
    hour, last_seq, last_run_id, tool_name, status, is_root, dates, runs, first_queued, last_queued, first_due, last_due,
    timed_runs, seconds, longest, last_ended, last_seconds, last_success, input_tokens, output_tokens, cost, unpriced_runs,
    times, PRIMARY KEY (hour, last_seq)
) WITHOUT ROWID;
CREATE TABLE hour_times (id INTEGER PRIMARY KEY, seconds BLOB NOT NULL);

DROP TRIGGER run_added;
CREATE TRIGGER run_added AFTER INSERT ON runs WHEN new.age = 0 BEGIN
    INSERT INTO run_counts VALUES (new.tool_name, 1) ON CONFLICT DO UPDATE SET runs = runs + 1;
    INSERT INTO run_hours VALUES (substr(new.queued_at, 1, 13), new.seq, new.seq, 0)
    ON CONFLICT DO UPDATE SET first_seq = min(first_seq, new.seq), last_seq = max(last_seq, new.seq), is_summed = 0;
    INSERT INTO changes VALUES (NULL, new.run_id, 'queued', new.queued_at);
    INSERT INTO changes SELECT NULL, new.run_id, new.status, new.changed_at WHERE new.status = 'running';
    DELETE FROM changes WHERE id <= last_insert_rowid() / 250 * 250 - 10000;
END;
DROP TRIGGER run_removed;
CREATE TRIGGER run_removed AFTER DELETE ON runs WHEN old.age = 0 BEGIN
    UPDATE run_counts SET runs = runs - 1 WHERE tool_name = old.tool_name;
    UPDATE run_hours SET is_summed = 0 WHERE hour = substr(old.queued_at, 1, 13) AND is_summed;
END;
