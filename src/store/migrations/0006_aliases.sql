ALTER TABLE tools ADD COLUMN aliases TEXT; -- a JSON list
CREATE INDEX tools_with_aliases ON tools (aliases, name) WHERE aliases IS NOT NULL;

-- Fields that were unknown have a meaning now, so every file is read again.
UPDATE files SET stamp = 0, digest = '';
