ALTER TABLE runs ADD COLUMN rerun_reason TEXT;
ALTER TABLE runs ADD COLUMN made TEXT; -- what its caller's up-to-date check needs of it

-- The old fingerprints do not say what their runs were given, so none can show that a tool is up to date.
DROP TABLE fingerprints;
-- `slot` stands for the tool's `generates`.
CREATE TABLE fingerprints (tool_name TEXT, slot TEXT, used_on TEXT NOT NULL, fingerprint TEXT NOT NULL, PRIMARY KEY (tool_name, slot));
CREATE INDEX fingerprints_by_use ON fingerprints (tool_name, used_on);
-- A line for each file. It is large, and is read only when a file's times have changed.
CREATE TABLE listings (tool_name TEXT, slot TEXT, role TEXT, listing TEXT NOT NULL, PRIMARY KEY (tool_name, slot, role));

CREATE TABLE timings (tool_name TEXT, list TEXT, timings TEXT NOT NULL, PRIMARY KEY (tool_name, list));
