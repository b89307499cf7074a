-- Runs last: 0010_conversions.rs has moved the logs, addressed the events and converted the approvals.

-- Format 1 stored an input that held a secret only in its masked form. Such a run can be neither resumed nor retried,
-- and nor can a parked tree in which a call that has begun would go on with such an input.
UPDATE runs SET origin = json_set(origin, '$.input_loss', 'absent')
WHERE origin ->> 'input_loss' = 'masked' OR run_id IN (
    SELECT cid FROM runs
    WHERE status <> 'completed' AND status = 'awaiting_approval' AND parent_run_id IS NOT NULL
      AND started_at IS NOT NULL AND whole_scope IS NULL AND instr(scope, '[secret:')
      AND cid IN (SELECT cid FROM approvals JOIN runs USING (run_id) WHERE is_abridged));

DELETE FROM jobs WHERE kind = 'unaddressed';
UPDATE jobs SET is_first = 1 WHERE id IN (SELECT min(id) FROM jobs WHERE owner IS NULL GROUP BY kind, name, keeper);

ALTER TABLE approvals DROP COLUMN is_abridged;
DROP TABLE logs;
