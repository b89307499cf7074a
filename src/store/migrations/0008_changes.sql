-- Old changes go many at a time, so that most runs do not write the pages at that end of the table.
DROP TRIGGER run_added;
CREATE TRIGGER run_added AFTER INSERT ON runs BEGIN
    INSERT INTO run_counts VALUES (new.tool_name, 1) ON CONFLICT DO UPDATE SET runs = runs + 1;
    INSERT INTO changes VALUES (NULL, new.run_id, 'queued', new.queued_at);
    INSERT INTO changes SELECT NULL, new.run_id, new.status, new.changed_at WHERE new.status = 'running';
    DELETE FROM changes WHERE id <= last_insert_rowid() / 250 * 250 - 10000;
END;
