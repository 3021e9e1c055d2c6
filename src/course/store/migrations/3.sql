-- The username in Blackboard or ILIAS, the user id in Brightspace, or the student id in Gradescope.
ALTER TABLE students ADD COLUMN account TEXT;

-- A download that was read, or a student whom staff removed. `subject` is the name of either.
CREATE TABLE intake_steps (
    id INTEGER PRIMARY KEY,
    problem TEXT NOT NULL,
    subject TEXT NOT NULL,
    is_removal INTEGER NOT NULL,
    made_at INTEGER,
    set_aside_at INTEGER
) STRICT;

-- Undoing an intake or removing a student deletes nothing. It sets submissions aside.
ALTER TABLE submissions ADD COLUMN intake INTEGER REFERENCES intake_steps;
ALTER TABLE submissions ADD COLUMN set_aside_by INTEGER REFERENCES intake_steps;
ALTER TABLE unmatched ADD COLUMN set_aside_by INTEGER REFERENCES intake_steps;

-- A hand-in is stored once for each toolchain that it was graded with. `precedence` orders the copies.
ALTER TABLE submissions ADD COLUMN copy_of INTEGER REFERENCES submissions;
ALTER TABLE submissions ADD COLUMN precedence INTEGER NOT NULL DEFAULT 0;

-- What an intake changed in earlier submissions: their values before it, or while it is undone, after it.
CREATE TABLE amendments (
    intake INTEGER NOT NULL REFERENCES intake_steps,
    submission INTEGER NOT NULL REFERENCES submissions ON DELETE CASCADE,
    toolchain TEXT,
    submitted_at INTEGER,
    marked_late INTEGER NOT NULL,
    precedence INTEGER NOT NULL,
    PRIMARY KEY (intake, submission)
) STRICT;

-- The email and ids that an intake gave to students whom the store knew before.
CREATE TABLE added_ids (
    intake INTEGER NOT NULL REFERENCES intake_steps,
    student INTEGER NOT NULL REFERENCES students,
    email TEXT,
    canvas_id TEXT,
    moodle_id TEXT,
    account TEXT
) STRICT;

-- The deadline under which a student's git clone was last read. Earlier commits were left unread.
CREATE TABLE clone_readings (
    problem TEXT NOT NULL,
    student INTEGER NOT NULL REFERENCES students,
    deadline INTEGER,
    PRIMARY KEY (problem, student)
) STRICT;

-- Until now only `origin` named the download, as in `submissions.zip: Ada`.
INSERT INTO intake_steps (problem, subject, is_removal)
SELECT problem, substr(origin, 1, instr(origin, ': ') - 1) AS download, 0 FROM submissions
WHERE instr(origin, ': ') GROUP BY problem, download ORDER BY min(id);
UPDATE submissions SET intake = (
    SELECT id FROM intake_steps s
    WHERE s.problem = submissions.problem AND subject = substr(origin, 1, instr(origin, ': ') - 1)
) WHERE instr(origin, ': ');

DELETE FROM schema_versions;
INSERT INTO schema_versions VALUES ('course', 3);
