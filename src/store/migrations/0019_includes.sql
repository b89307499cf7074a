-- An included file's path does not show its kind. Every file is read once more, since the order of an `env` now counts.
ALTER TABLE files RENAME TO old_files;
CREATE TABLE files (
    kind TEXT NOT NULL,
    path TEXT NOT NULL,
    stamp INTEGER NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (kind, path)
) WITHOUT ROWID;
INSERT INTO files SELECT iif(path GLOB 'tools.d*', 'tool', 'trigger'), path, 0, '' FROM old_files;
DROP TABLE old_files;

-- The tasks of each included task file, as its runner last listed them.
CREATE TABLE task_lists (path TEXT PRIMARY KEY, listing TEXT NOT NULL);

-- The tools whose secrets may be in a file of their own.
CREATE INDEX tools_with_secret_files ON tools (name)
    WHERE secrets IS NOT NULL AND coalesce(definition ->> 'dotenv', definition ->> 'inclusion') IS NOT NULL;
