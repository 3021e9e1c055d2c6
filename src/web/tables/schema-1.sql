-- Staff are rows of `students` too, but are not enrolled. Revoking a token deletes its row.
CREATE TABLE web_tokens (
    student INTEGER PRIMARY KEY REFERENCES students,
    digest TEXT NOT NULL UNIQUE,
    staff INTEGER NOT NULL
) STRICT;

CREATE TABLE web_sessions (
    digest TEXT PRIMARY KEY,
    student INTEGER NOT NULL REFERENCES web_tokens ON DELETE CASCADE,
    expires_at INTEGER NOT NULL
) STRICT;
CREATE INDEX web_sessions_by_student ON web_sessions (student);

-- `upload` tells a repeated request from a new one. `failure` is for staff.
CREATE TABLE web_jobs (
    submission INTEGER PRIMARY KEY REFERENCES submissions,
    upload TEXT UNIQUE,
    sanitize INTEGER NOT NULL DEFAULT 0,
    profile INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'running', 'done')),
    rejudged INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    failure TEXT
) STRICT;
CREATE INDEX web_jobs_by_state ON web_jobs (state);

-- A result and the end of its job are one write, so no crash can have anything judged twice.
CREATE TRIGGER web_jobs_end AFTER INSERT ON results BEGIN
    UPDATE web_jobs SET state = 'done', failure = NULL WHERE submission = NEW.submission;
END;

-- Each student's latest turn in each queue.
CREATE TABLE web_turns (
    turn INTEGER PRIMARY KEY AUTOINCREMENT,
    student INTEGER NOT NULL REFERENCES students,
    queue TEXT NOT NULL,
    UNIQUE (student, queue)
) STRICT;
