-- Schema 1. Release 788564c made some of these tables only when it first needed them, and did not
-- set `user_version`, so this step also completes its stores.

CREATE TABLE IF NOT EXISTS students (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    email TEXT,
    canvas_id TEXT UNIQUE,
    moodle_id TEXT,
    pseudonym TEXT NOT NULL UNIQUE,
    enrolled INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX IF NOT EXISTS students_by_name ON students (name);

CREATE TABLE IF NOT EXISTS files (
    source_hash TEXT NOT NULL,
    path BLOB NOT NULL,
    contents BLOB NOT NULL,
    UNIQUE (source_hash, path)
) STRICT;

-- Times are milliseconds since 1970.
CREATE TABLE IF NOT EXISTS submissions (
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
CREATE INDEX IF NOT EXISTS submissions_by_student ON submissions (student, problem);
CREATE INDEX IF NOT EXISTS submissions_by_problem ON submissions (problem, queue);

-- `report` is the JSON of `podium judge`, with the built-in variants alone.
CREATE TABLE IF NOT EXISTS landmarks (
    id INTEGER PRIMARY KEY,
    setup TEXT NOT NULL,
    hardware TEXT NOT NULL,
    accepted INTEGER NOT NULL,
    report TEXT NOT NULL,
    UNIQUE (setup, hardware)
) STRICT;

-- Rows are only added; the newest of a submission and suite counts. `entry` is an entry of that
-- JSON, with every sample, and `brief` is what a ranking needs of it.
CREATE TABLE IF NOT EXISTS results (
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
CREATE INDEX IF NOT EXISTS results_by_submission ON results (submission, suite);

CREATE TABLE IF NOT EXISTS unmatched (
    problem TEXT NOT NULL,
    download TEXT NOT NULL,
    path TEXT NOT NULL,
    reason TEXT NOT NULL
) STRICT;

-- Staff are rows of `students` too, but are not enrolled. Revoking a token deletes its row.
CREATE TABLE IF NOT EXISTS web_tokens (
    student INTEGER PRIMARY KEY REFERENCES students,
    digest TEXT NOT NULL UNIQUE,
    staff INTEGER NOT NULL
) STRICT;

CREATE TABLE IF NOT EXISTS web_sessions (
    digest TEXT PRIMARY KEY,
    student INTEGER NOT NULL REFERENCES web_tokens ON DELETE CASCADE,
    expires_at INTEGER NOT NULL
) STRICT;
CREATE INDEX IF NOT EXISTS web_sessions_by_student ON web_sessions (student);

-- `upload` tells a repeated request from a new one. `failure` is for staff.
CREATE TABLE IF NOT EXISTS web_jobs (
    submission INTEGER PRIMARY KEY REFERENCES submissions,
    upload TEXT UNIQUE,
    sanitize INTEGER NOT NULL DEFAULT 0,
    profile INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'running', 'done')),
    rejudged INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    failure TEXT
) STRICT;
CREATE INDEX IF NOT EXISTS web_jobs_by_state ON web_jobs (state);

-- Each student's latest turn in each queue.
CREATE TABLE IF NOT EXISTS web_turns (
    turn INTEGER PRIMARY KEY AUTOINCREMENT,
    student INTEGER NOT NULL REFERENCES students,
    queue TEXT NOT NULL,
    UNIQUE (student, queue)
) STRICT;

CREATE TABLE IF NOT EXISTS page_key AS SELECT hex(randomblob(32)) AS key;

CREATE TABLE IF NOT EXISTS schema_versions (part TEXT PRIMARY KEY, version INTEGER NOT NULL) STRICT;
