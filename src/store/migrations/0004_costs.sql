-- What the requests of a run and of all its calls cost. NULL when a price was not known.
ALTER TABLE runs ADD COLUMN cost REAL DEFAULT 0;
WITH RECURSIVE spender (run_id) AS (
    SELECT run_id FROM runs WHERE input_tokens > 0 OR output_tokens > 0
    UNION SELECT parent_run_id FROM runs JOIN spender USING (run_id) WHERE parent_run_id IS NOT NULL
)
UPDATE runs SET cost = NULL WHERE run_id IN spender;

-- What was spent on each local day. A budget is checked against this, which pruning leaves alone.
CREATE TABLE spending (day TEXT PRIMARY KEY, amount REAL NOT NULL) WITHOUT ROWID;

ALTER TABLE approvals ADD COLUMN reason TEXT; -- for a denial

-- The limits that an alert has been sent for.
CREATE TABLE exceeded_budgets (period TEXT, start TEXT, amount REAL, PRIMARY KEY (period, start, amount)) WITHOUT ROWID;
