-- One way for a case to fail, a case's passing conversation, or a proposal.
CREATE TABLE memories (
    key BIGSERIAL PRIMARY KEY,
    suite BIGINT NOT NULL REFERENCES suites,
    kind TEXT NOT NULL,
    -- A digest of what makes two of them the same.
    identity TEXT NOT NULL,
    UNIQUE (suite, identity)
);

-- The runs, or the loops' iterations, that a memory was seen in. A run has the number 0.
CREATE TABLE sightings (
    memory BIGINT NOT NULL,
    source BIGINT NOT NULL,
    number BIGINT NOT NULL,
    seen BIGINT NOT NULL,
    PRIMARY KEY (memory, source, number)
)
--sqlite WITHOUT ROWID
;

-- The texts that a memory is found by.
CREATE TABLE wordings (
    key BIGSERIAL PRIMARY KEY,
    memory BIGINT NOT NULL REFERENCES memories,
    digest TEXT NOT NULL,
    -- Whether the text may hold an expected value.
    sealed BIGINT NOT NULL,
    content TEXT NOT NULL,
    UNIQUE (memory, digest)
);
CREATE INDEX wordings_by_digest ON wordings (digest);

-- Postgres gets this table when memory is first used, so that a history needs no extension.
--sqlite CREATE TABLE vectors (digest TEXT NOT NULL, model TEXT NOT NULL, vector BLOB NOT NULL, PRIMARY KEY (digest, model));

-- The state in which each run and loop was last embedded by a model.
CREATE TABLE embedded (
    is_loop BIGINT NOT NULL,
    source BIGINT NOT NULL,
    model TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (is_loop, source, model)
);
