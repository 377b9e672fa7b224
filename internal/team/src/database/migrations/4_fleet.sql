-- The jobs themselves are in apalis's tables.

CREATE TABLE job_loops (
    job TEXT PRIMARY KEY,
    loop_key BIGINT NOT NULL REFERENCES loops,
    -- The commit that the job last put on the remote.
    pushed TEXT
);

-- The gzipped files that a job's loop resumes from.
CREATE TABLE job_files (
    job TEXT NOT NULL,
    path TEXT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (job, path)
);
