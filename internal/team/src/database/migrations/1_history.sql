-- Times are milliseconds since 1970, and flags are 0 or 1.

CREATE TABLE suites (
    key BIGSERIAL PRIMARY KEY,
    repo TEXT NOT NULL,
    package TEXT NOT NULL,
    name TEXT NOT NULL,
    -- Goes up with each run or loop that is added or updated.
    writes BIGINT NOT NULL,
    UNIQUE (repo, package, name)
);

CREATE TABLE runs (
    key BIGSERIAL PRIMARY KEY,
    suite BIGINT NOT NULL REFERENCES suites,
    id TEXT NOT NULL,
    -- Covers the report, which changes when a run is resumed.
    digest TEXT NOT NULL,
    started BIGINT NOT NULL,
    stored BIGINT NOT NULL,
    kind TEXT NOT NULL,
    -- The same in runs that are known to have tested the same code.
    code TEXT NOT NULL,
    commit_id TEXT,
    committed BIGINT,
    subject TEXT,
    branch TEXT,
    dirty BIGINT NOT NULL,
    pull_request BIGINT,
    verdict TEXT NOT NULL,
    reason TEXT NOT NULL,
    needs_review BIGINT NOT NULL,
    pending_snapshot TEXT,
    score DOUBLE PRECISION,
    baseline_score DOUBLE PRECISION,
    cases BIGINT NOT NULL,
    passed BIGINT NOT NULL,
    regressions BIGINT NOT NULL,
    fixed BIGINT NOT NULL,
    critical_failures BIGINT NOT NULL,
    p95_latency DOUBLE PRECISION,
    cost DOUBLE PRECISION,
    -- Covers the ids of the shards that it was merged from.
    shards TEXT,
    calls BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    dollars DOUBLE PRECISION NOT NULL,
    unpriced_calls BIGINT NOT NULL,
    UNIQUE (suite, id)
);
CREATE INDEX runs_by_time ON runs (started, key);
CREATE INDEX runs_of_suite ON runs (suite, started, key);

-- The report and the trials of a run's page, as gzipped JSON. Apart, so that `runs` stays small.
CREATE TABLE pages (
    run BIGINT PRIMARY KEY REFERENCES runs,
    page BYTEA NOT NULL
);

-- A suite's cases are numbered from 0, in the order that they were first seen.
CREATE TABLE cases (
    suite BIGINT NOT NULL REFERENCES suites,
    number BIGINT NOT NULL,
    id TEXT NOT NULL,
    -- Whether any run had it held out.
    held_out BIGINT NOT NULL,
    PRIMARY KEY (suite, number)
);

-- The candidate on one case in one run, for the runs whose trials count. A case's rows lie together.
CREATE TABLE results (
    suite BIGINT NOT NULL,
    number BIGINT NOT NULL,
    run BIGINT NOT NULL,
    passed BIGINT NOT NULL,
    trials BIGINT NOT NULL,
    score DOUBLE PRECISION NOT NULL,
    regressed BIGINT NOT NULL,
    PRIMARY KEY (suite, number, run)
)
--sqlite WITHOUT ROWID
;

-- The same passes and trials, one row a run, for questions about every case at once.
CREATE TABLE tallies (
    run BIGINT PRIMARY KEY REFERENCES runs,
    tallies BYTEA NOT NULL
);

-- What each run, shard and loop spent. A merged run brings its shards' rows and has none itself, so
-- that a call counts once whichever of them are here.
CREATE TABLE payments (
    suite BIGINT NOT NULL REFERENCES suites,
    payer TEXT NOT NULL,
    is_loop BIGINT NOT NULL,
    started BIGINT NOT NULL,
    branch TEXT,
    calls BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    dollars DOUBLE PRECISION NOT NULL,
    unpriced_calls BIGINT NOT NULL,
    PRIMARY KEY (suite, payer)
);

CREATE TABLE loops (
    key BIGSERIAL PRIMARY KEY,
    suite BIGINT NOT NULL REFERENCES suites,
    id TEXT NOT NULL,
    digest TEXT NOT NULL,
    started BIGINT NOT NULL,
    stored BIGINT NOT NULL,
    branch TEXT NOT NULL,
    start_commit TEXT NOT NULL,
    start_score DOUBLE PRECISION,
    start_held_out DOUBLE PRECISION,
    -- The commit that the branch is at, and its scores.
    head_commit TEXT NOT NULL,
    score DOUBLE PRECISION,
    held_out DOUBLE PRECISION,
    iterations BIGINT NOT NULL,
    commits BIGINT NOT NULL,
    reverted BIGINT NOT NULL,
    held BIGINT NOT NULL,
    calls BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    dollars DOUBLE PRECISION NOT NULL,
    unpriced_calls BIGINT NOT NULL,
    UNIQUE (suite, id)
);

CREATE TABLE iterations (
    loop_key BIGINT NOT NULL REFERENCES loops,
    number BIGINT NOT NULL,
    -- committed, reverted, discarded or refused
    fate TEXT NOT NULL,
    commit_id TEXT,
    needs_review BIGINT NOT NULL,
    -- The whole of it as JSON: aims, diff, fate and scores.
    iteration TEXT NOT NULL,
    calls BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    dollars DOUBLE PRECISION NOT NULL,
    unpriced_calls BIGINT NOT NULL,
    PRIMARY KEY (loop_key, number)
);

-- How each folder of a run or a loop looked when it was last indexed.
CREATE TABLE folders (
    repo TEXT NOT NULL,
    id TEXT NOT NULL,
    stamp TEXT NOT NULL,
    PRIMARY KEY (repo, id)
);

-- The name that the repository had when it last indexed into a file of its own.
CREATE TABLE owner (
    repo TEXT NOT NULL
);
