-- The trees for which the runner consults the journal: they used it, went on from one that did, or were caused by it.
-- A handler is noted when it is queued, before it has a run.
CREATE TABLE journal_trees (
    cid TEXT PRIMARY KEY,
    -- The note or the card whose event started it.
    cause TEXT
) WITHOUT ROWID;

INSERT OR IGNORE INTO journal_trees (cid)
SELECT cid FROM run_sources UNION SELECT cid FROM runs WHERE card_id IS NOT NULL;

INSERT INTO journal_trees
SELECT run_id, coalesce('note:' || (scope ->> 'entry_id'), 'card:' || (scope ->> 'card_id')) AS cause FROM runs
WHERE parent_run_id IS NULL AND origin ->> 'event_depth' > 0 AND cause IS NOT NULL
ON CONFLICT DO UPDATE SET cause = excluded.cause;

-- The payload is JSON text, with char(1) around each reference to a secret.
INSERT INTO journal_trees
SELECT run_id, iif(work ->> 'name' = 'card.written', 'card:' || (payload ->> 'card_id'), 'note:' || (payload ->> 'entry_id'))
FROM (SELECT run_id, work, replace(work ->> 'payload', char(1), '') AS payload FROM jobs WHERE kind = 'event')
WHERE work ->> 'name' IN ('note.created', 'note.transcription_complete', 'card.written') AND json_valid(payload)
ON CONFLICT DO UPDATE SET cause = excluded.cause;

INSERT OR IGNORE INTO journal_trees (cid)
SELECT cid FROM runs
WHERE session_id IN (SELECT session_id FROM runs WHERE cid IN (SELECT cid FROM journal_trees));

INSERT OR IGNORE INTO journal_trees (cid)
WITH RECURSIVE
    links AS MATERIALIZED (
        SELECT run_id AS later, coalesce(retry_of, origin ->> 'cleans_up_after') AS earlier FROM runs
        WHERE parent_run_id IS NULL AND earlier IS NOT NULL),
    trees (cid) AS (
        SELECT cid FROM journal_trees
        UNION SELECT later FROM trees JOIN runs ON runs.cid = trees.cid JOIN links ON earlier = run_id)
SELECT cid FROM trees;

-- Trees that hold text which has since become private. No model and no remote client gets their texts.
ALTER TABLE withheld_trees RENAME TO old_withheld_trees;
CREATE TABLE withheld_trees (
    cid TEXT PRIMARY KEY,
    -- It may neither go on nor be retried: it read the text, or its input was erased. The others only quote it.
    is_barred INTEGER NOT NULL,
    -- The text was forgotten, and the tree's record is erased once nothing needs it.
    awaits_erasure INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO withheld_trees SELECT cid, 1, 0 FROM old_withheld_trees;
DROP TABLE old_withheld_trees;
CREATE INDEX trees_to_erase ON withheld_trees (cid) WHERE awaits_erasure;

-- A retry and a `finally` start with the texts of the tree before them, so they inherit its marks and its sources.
CREATE TRIGGER marks_inherited AFTER INSERT ON runs
WHEN new.parent_run_id IS NULL AND coalesce(new.retry_of, new.origin ->> 'cleans_up_after') IS NOT NULL BEGIN
    INSERT OR IGNORE INTO journal_trees
    SELECT new.cid, cause FROM runs JOIN journal_trees USING (cid)
    WHERE run_id = coalesce(new.retry_of, new.origin ->> 'cleans_up_after');
    INSERT OR IGNORE INTO run_sources
    SELECT new.cid, source FROM runs JOIN run_sources USING (cid)
    WHERE run_id = coalesce(new.retry_of, new.origin ->> 'cleans_up_after');
    INSERT OR IGNORE INTO withheld_trees
    SELECT new.cid, is_barred, awaits_erasure FROM runs JOIN withheld_trees USING (cid)
    WHERE run_id = coalesce(new.retry_of, new.origin ->> 'cleans_up_after');
END;

CREATE TRIGGER marks_removed AFTER DELETE ON runs WHEN old.parent_run_id IS NULL BEGIN
    DELETE FROM journal_trees WHERE cid = old.cid;
    DELETE FROM withheld_trees WHERE cid = old.cid;
END;
