-- The earlier submission that a practice run is timed against.
ALTER TABLE submissions ADD COLUMN baseline INTEGER REFERENCES submissions;

DELETE FROM schema_versions;
INSERT INTO schema_versions VALUES ('course', 6);
