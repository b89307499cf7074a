ALTER TABLE runs ADD COLUMN item TEXT; -- of a call that a `for_each` made
