-- A crash could leave a lane with no marked job, so that all of it waited for ever.
UPDATE jobs SET is_first = 1 WHERE id IN (SELECT min(id) FROM jobs WHERE owner IS NULL GROUP BY kind, name, keeper);
