-- What staff did on the online judge. Rows are only added. `action` is the JSON of an `Action`.
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    problem TEXT,
    student INTEGER REFERENCES students,
    action TEXT NOT NULL,
    made_by INTEGER NOT NULL REFERENCES students,
    made_at INTEGER NOT NULL,
    reason TEXT NOT NULL
) STRICT;

-- A practice run on the student's own case. `arguments` is a JSON list; `files` has its inputs.
CREATE TABLE own_cases (
    submission INTEGER PRIMARY KEY REFERENCES submissions,
    arguments TEXT NOT NULL,
    inputs_hash TEXT NOT NULL
) STRICT;

-- The latest try at a job. The expected wait follows from these.
ALTER TABLE jobs ADD COLUMN started_at INTEGER;
ALTER TABLE jobs ADD COLUMN finished_at INTEGER;
CREATE INDEX jobs_by_finish ON jobs (owner, finished_at);

DELETE FROM schema_versions;
INSERT INTO schema_versions VALUES ('course', 4);
