-- The name of the assignment's part that was judged. NULL where the assignment has no parts.
ALTER TABLE results ADD COLUMN part TEXT;

DELETE FROM schema_versions;
INSERT INTO schema_versions VALUES ('course', 5);
