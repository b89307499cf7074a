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
