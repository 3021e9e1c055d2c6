-- One queue for `podium serve` and `podium grade`. Each has at most one job for a submission.
-- `draw` is a final round's label, and `suites` a JSON list, or NULL for all of the rubric's.
-- `upload` tells a repeated request from a new one. `failure` is for staff.
CREATE TABLE jobs (
    submission INTEGER NOT NULL REFERENCES submissions,
    owner TEXT NOT NULL,
    round TEXT NOT NULL,
    draw TEXT,
    sanitize INTEGER NOT NULL DEFAULT 0,
    profile INTEGER NOT NULL DEFAULT 0,
    suites TEXT,
    upload TEXT UNIQUE,
    state TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'running', 'done')),
    rejudged INTEGER NOT NULL DEFAULT 0,
    starts INTEGER NOT NULL DEFAULT 0,
    failure TEXT,
    PRIMARY KEY (submission, owner)
) STRICT;
CREATE INDEX jobs_by_state ON jobs (state, owner);

-- 'practice', 'leaderboard' or 'final'. No leaderboard result displaces a final one.
ALTER TABLE results ADD COLUMN round TEXT NOT NULL DEFAULT 'final';
UPDATE results SET round = 'leaderboard' WHERE draw = '';
UPDATE results SET round = 'practice'
WHERE submission IN (SELECT id FROM submissions WHERE queue = 'practice');

INSERT INTO jobs
SELECT submission, 'serve',
    CASE WHEN queue = 'practice' THEN 'practice' WHEN label IS NULL THEN 'leaderboard' ELSE 'final' END,
    label, sanitize, profile, NULL, upload, state, rejudged, attempts, failure
FROM (
    SELECT *, (SELECT draw FROM results r WHERE r.submission = s.id AND draw != '' ORDER BY r.id DESC) AS label
    FROM web_jobs JOIN submissions s ON s.id = submission
);
DROP TRIGGER IF EXISTS web_jobs_end;
DROP TABLE web_jobs;

ALTER TABLE web_tokens RENAME TO tokens;
ALTER TABLE web_sessions RENAME TO sessions;
ALTER TABLE web_turns RENAME TO turns;
ALTER TABLE landmarks RENAME COLUMN setup TO cases_fingerprint;
ALTER TABLE results RENAME COLUMN recipe TO toolchain_fingerprint;

-- The schema under which a submission's files were read. Schema 1 had other rules for hand-ins.
ALTER TABLE submissions ADD COLUMN read_under INTEGER NOT NULL DEFAULT 1;

-- A JSON list of sentences about what an upload held that is not judged.
ALTER TABLE submissions ADD COLUMN left_out TEXT;

-- At most one row: the digest of the secret that the hidden cases come from, or '' for none.
CREATE TABLE course_secret (digest TEXT NOT NULL) STRICT;

-- Every step ends like this. Release 788564c reads this row, and refuses a store that is newer than it.
DELETE FROM schema_versions;
INSERT INTO schema_versions VALUES ('course', 2);
