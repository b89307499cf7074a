ALTER TABLE runs ADD COLUMN ran_on TEXT;
ALTER TABLE runs ADD COLUMN remote_job TEXT; -- what any process needs to end the work there
