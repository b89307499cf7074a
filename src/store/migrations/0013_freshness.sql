ALTER TABLE runs ADD COLUMN rerun_reason TEXT;
ALTER TABLE runs ADD COLUMN made TEXT; -- stands for the files that it and its calls made

-- The old fingerprints do not say what their runs were given, so none can show that a tool is up to date.
DROP TABLE fingerprints;
-- `slot` stands for the tool's `generates`.
CREATE TABLE fingerprints (tool_name TEXT, slot TEXT, fingerprint TEXT NOT NULL, PRIMARY KEY (tool_name, slot));
-- A line for each file. It is large, and is read only when a file's times have changed.
CREATE TABLE listings (tool_name TEXT, slot TEXT, role TEXT, listing TEXT NOT NULL, PRIMARY KEY (tool_name, slot, role));

CREATE TABLE timings (tool_name TEXT, list TEXT, timings TEXT NOT NULL, PRIMARY KEY (tool_name, list));
