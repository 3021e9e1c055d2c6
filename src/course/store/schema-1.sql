CREATE TABLE students (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    email TEXT,
    canvas_id TEXT UNIQUE,
    moodle_id TEXT,
    pseudonym TEXT NOT NULL UNIQUE,
    enrolled INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX students_by_name ON students (name);

CREATE TABLE files (
    source_hash TEXT NOT NULL,
    path BLOB NOT NULL,
    contents BLOB NOT NULL,
    UNIQUE (source_hash, path)
) STRICT;

-- Times are milliseconds since 1970.
CREATE TABLE submissions (
    id INTEGER PRIMARY KEY,
    problem TEXT NOT NULL,
    student INTEGER NOT NULL REFERENCES students,
    queue TEXT NOT NULL CHECK (queue IN ('ranked', 'practice')),
    name TEXT NOT NULL,
    source_hash TEXT NOT NULL,
    toolchain TEXT,
    origin TEXT NOT NULL,
    submitted_at INTEGER,
    marked_late INTEGER NOT NULL,
    refusal TEXT
) STRICT;
CREATE INDEX submissions_by_student ON submissions (student, problem);
CREATE INDEX submissions_by_problem ON submissions (problem, queue);

-- `report` is the JSON of `podium judge`, with the built-in variants alone.
CREATE TABLE landmarks (
    id INTEGER PRIMARY KEY,
    setup TEXT NOT NULL,
    hardware TEXT NOT NULL,
    accepted INTEGER NOT NULL,
    report TEXT NOT NULL,
    UNIQUE (setup, hardware)
) STRICT;

-- Rows are only added; the newest of a submission and suite counts. `entry` is an entry of that
-- JSON, with every sample, and `brief` is what a ranking needs of it.
CREATE TABLE results (
    id INTEGER PRIMARY KEY,
    submission INTEGER NOT NULL REFERENCES submissions,
    suite TEXT NOT NULL,
    draw TEXT,
    landmarks INTEGER NOT NULL REFERENCES landmarks,
    recipe TEXT NOT NULL,
    commands TEXT NOT NULL,
    judged_at INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    passed_checks INTEGER NOT NULL,
    brief TEXT NOT NULL,
    entry TEXT NOT NULL
) STRICT;
CREATE INDEX results_by_submission ON results (submission, suite);

CREATE TABLE unmatched (
    problem TEXT NOT NULL,
    download TEXT NOT NULL,
    path TEXT NOT NULL,
    reason TEXT NOT NULL
) STRICT;
