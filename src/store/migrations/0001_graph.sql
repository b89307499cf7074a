-- Times are RFC 3339 in UTC with milliseconds, so they sort as text.

-- The definition files as last read. `stamp` stands for their size and times.
CREATE TABLE files (path TEXT PRIMARY KEY, stamp INTEGER NOT NULL, digest TEXT NOT NULL) WITHOUT ROWID;

-- Errors in those files. A definition named here is broken; its row below is the last good one.
CREATE TABLE problems (file TEXT NOT NULL, kind TEXT NOT NULL, name TEXT, problem TEXT NOT NULL);

CREATE TABLE tools (
    name TEXT PRIMARY KEY,
    file TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    secrets TEXT,
    definition TEXT NOT NULL
);
CREATE INDEX tools_with_secrets ON tools (secrets) WHERE secrets IS NOT NULL;

-- (Tool)-[:CAN_CALL]->(Tool)
CREATE TABLE can_call (
    caller TEXT NOT NULL,
    callee TEXT NOT NULL,
    PRIMARY KEY (caller, callee)
) WITHOUT ROWID;

-- (Trigger)-[:INVOKES]->(Tool) is `invokes`.
CREATE TABLE triggers (
    name TEXT PRIMARY KEY,
    file TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    invokes TEXT NOT NULL,
    -- What it waits for: one of these three, or none while it is disabled.
    schedule TEXT,
    event TEXT,
    watch TEXT,
    since TEXT NOT NULL, -- when it began to wait for that
    planned_at TEXT, -- when a scheduler last planned its slots, or first scanned its files
    zone TEXT, -- the workspace's, at that time
    next_slot TEXT, -- the oldest that is not in `slots`
    definition TEXT NOT NULL
);

-- What became of each slot, or of a stretch of slots that did not run. It outlives the trigger.
CREATE TABLE slots (
    trigger_name TEXT NOT NULL,
    scheduled_for TEXT NOT NULL,
    through TEXT NOT NULL,
    count INTEGER NOT NULL,
    state TEXT NOT NULL,
    is_catch_up INTEGER NOT NULL,
    run_id TEXT,
    reason TEXT,
    owner INTEGER NOT NULL,
    PRIMARY KEY (trigger_name, scheduled_for)
) WITHOUT ROWID;
CREATE INDEX slots_open ON slots (scheduled_for) WHERE state IN ('waiting', 'starting', 'running');

CREATE TABLE watched_files (
    trigger_name TEXT NOT NULL,
    path TEXT NOT NULL,
    size INTEGER NOT NULL,
    modified INTEGER NOT NULL,
    PRIMARY KEY (trigger_name, path)
) WITHOUT ROWID;

-- (ToolRun)-[:CALLED]->(Tool) is `tool_name`, and (ToolRun)-[:PRODUCED]->(Card) is `card_id`.
CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL UNIQUE,
    cid TEXT NOT NULL,
    parent_run_id TEXT,
    tool_name TEXT NOT NULL,
    status TEXT NOT NULL,
    owner INTEGER, -- of a root: the process that drives its tree
    queued_at TEXT NOT NULL,
    changed_at TEXT NOT NULL,
    started_at TEXT,
    completed_at TEXT,
    duration_seconds REAL,
    display_name TEXT NOT NULL,
    trigger_name TEXT NOT NULL,
    scheduled_for TEXT,
    call TEXT,
    parent_attempt INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    exit_code INTEGER,
    session_id TEXT,
    card_id TEXT,
    container_slug TEXT,
    retry_of TEXT,
    input_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    output_truncated INTEGER NOT NULL DEFAULT 0,
    process_group TEXT,
    origin TEXT, -- of a root: what is needed to resume it
    error TEXT,
    hint TEXT,
    scope TEXT NOT NULL,
    output TEXT,
    whole_output TEXT -- of a call whose output was cut, until its tree completes
);
CREATE INDEX runs_by_tool ON runs (tool_name);
CREATE INDEX runs_by_tree ON runs (cid) WHERE parent_run_id IS NOT NULL;
CREATE INDEX runs_by_trigger ON runs (trigger_name) WHERE trigger_name <> 'manual' AND parent_run_id IS NULL;
CREATE INDEX runs_by_status ON runs (status) WHERE status <> 'completed';

-- Derived from `runs` by the triggers below, because counting a million rows is slow.
CREATE TABLE run_counts (tool_name TEXT PRIMARY KEY, runs INTEGER NOT NULL) WITHOUT ROWID;

-- The latest status changes of all processes, for those who follow along.
CREATE TABLE changes (id INTEGER PRIMARY KEY, run_id TEXT NOT NULL, status TEXT NOT NULL, changed_at TEXT NOT NULL);

CREATE TRIGGER run_added AFTER INSERT ON runs BEGIN
    INSERT INTO run_counts VALUES (new.tool_name, 1) ON CONFLICT DO UPDATE SET runs = runs + 1;
    INSERT INTO changes VALUES (NULL, new.run_id, new.status, new.changed_at);
    DELETE FROM changes WHERE id <= last_insert_rowid() - 10000;
END;

CREATE TRIGGER run_changed AFTER UPDATE OF status ON runs WHEN new.status <> old.status BEGIN
    INSERT INTO changes VALUES (NULL, new.run_id, new.status, new.changed_at);
END;

CREATE TRIGGER run_removed AFTER DELETE ON runs BEGIN
    UPDATE run_counts SET runs = runs - 1 WHERE tool_name = old.tool_name;
END;

-- What commands wrote. `offset` counts bytes of the stream, so a gap shows what was cut.
CREATE TABLE logs (
    run_id TEXT NOT NULL REFERENCES runs (run_id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    stream TEXT NOT NULL,
    offset INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (run_id, position)
) WITHOUT ROWID;

-- Conversations with models. A persistent agent's run holds a copy of what it remembered of earlier runs.
CREATE TABLE transcripts (
    run_id TEXT NOT NULL REFERENCES runs (run_id) ON DELETE CASCADE,
    attempt INTEGER NOT NULL,
    position INTEGER NOT NULL,
    remembered INTEGER NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (run_id, attempt, position)
) WITHOUT ROWID;

-- Every request for approval and its decision. `digest` covers the definition and the input shown.
CREATE TABLE approvals (
    run_id TEXT NOT NULL REFERENCES runs (run_id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    policy TEXT NOT NULL,
    digest TEXT NOT NULL,
    requested_at TEXT NOT NULL,
    expires_at TEXT NOT NULL,
    decision TEXT,
    decided_by TEXT,
    decided_at TEXT,
    decided_via TEXT,
    preview TEXT NOT NULL,
    PRIMARY KEY (run_id, number)
) WITHOUT ROWID;

-- Events that wait to be dispatched.
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    depth INTEGER NOT NULL,
    owner INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    key TEXT, -- of one that came from the journal
    trigger_name TEXT, -- with `run_id`, makes the row a delivery to that trigger
    run_id TEXT,
    payload TEXT NOT NULL
);
