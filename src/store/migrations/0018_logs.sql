-- `bytes` is the room that a log takes. A short one is kept in `content` once its command has ended, and has no file.
CREATE TABLE run_logs (seq INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, bytes INTEGER NOT NULL, content BLOB);
INSERT INTO run_logs SELECT seq, (bytes + 4095) / 4096 * 4096, NULL FROM log_files CROSS JOIN runs USING (run_id) ORDER BY seq;
DROP TABLE log_files;
UPDATE log_total SET bytes = (SELECT ifnull(sum(bytes), 0) FROM run_logs);
CREATE TRIGGER log_added AFTER INSERT ON run_logs BEGIN UPDATE log_total SET bytes = bytes + new.bytes; END;
CREATE TRIGGER log_grown AFTER UPDATE ON run_logs BEGIN UPDATE log_total SET bytes = bytes + new.bytes - old.bytes; END;
CREATE TRIGGER log_removed AFTER DELETE ON run_logs BEGIN UPDATE log_total SET bytes = bytes - old.bytes; END;
