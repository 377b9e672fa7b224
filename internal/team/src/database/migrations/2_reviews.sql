-- Decisions on promotions. A row is never changed or removed.
CREATE TABLE reviews (
    key BIGSERIAL PRIMARY KEY,
    -- A run's key and 0, or a loop's key and the number of its iteration.
    target BIGINT NOT NULL,
    number BIGINT NOT NULL,
    -- The run's digest, or the iteration's commit.
    version TEXT NOT NULL,
    suite BIGINT NOT NULL REFERENCES suites,
    id TEXT NOT NULL,
    -- approve or refuse
    decision TEXT NOT NULL,
    reviewer TEXT NOT NULL,
    reason TEXT NOT NULL,
    decided BIGINT NOT NULL,
    command TEXT,
    note TEXT NOT NULL,
    UNIQUE (target, number, version)
);

CREATE INDEX promoted_runs ON runs (key) WHERE verdict = 'promote';

--sqlite CREATE TRIGGER reviews_stay BEFORE DELETE ON reviews
--sqlite BEGIN SELECT RAISE(ABORT, 'a review is kept for good'); END;
--sqlite CREATE TRIGGER reviews_stand BEFORE UPDATE ON reviews
--sqlite BEGIN SELECT RAISE(ABORT, 'a review is kept for good'); END;

--postgres CREATE FUNCTION keep_reviews() RETURNS trigger LANGUAGE plpgsql
--postgres AS 'BEGIN RAISE EXCEPTION ''a review is kept for good''; END';
--postgres CREATE TRIGGER reviews_stay BEFORE UPDATE OR DELETE OR TRUNCATE ON reviews
--postgres EXECUTE FUNCTION keep_reviews();
