
CREATE TABLE format (version integer NOT NULL);
INSERT INTO format VALUES (1);

-- One row for each runtime that has written: its lease, and the answers to its last batch of writes.
CREATE TABLE connections (
    id bigint PRIMARY KEY,
    renewed timestamptz NOT NULL,
    lease interval NOT NULL,
    batch bigint NOT NULL,
    answers bigint[] NOT NULL
);

CREATE TABLE runs (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text COLLATE "C" NOT NULL UNIQUE,
    program text COLLATE "C" NOT NULL,
    session text COLLATE "C",
    priority bigint NOT NULL,
    metadata bytea NOT NULL,
    created float8 NOT NULL,
    updated float8 NOT NULL,
    seq bigint NOT NULL,
    status text NOT NULL,
    stopping text,
    waits_for text,
    wake_at float8,
    owner bigint,
    epoch bigint NOT NULL DEFAULT 1,
    written bigint NOT NULL DEFAULT 1,  -- each epoch past this is an owner that died before its first commit
    posted bigint NOT NULL DEFAULT 0,  -- the last command's number, and 0 while the inbox is empty
    watchers bigint[] NOT NULL DEFAULT '{}',  -- the connections to notify of each write
    job bigint REFERENCES procrastinate_jobs ON DELETE SET NULL  -- what will bring the run to a worker
) WITH (fillfactor = 85);  -- room to rewrite a row in its page, so that a step touches no index
CREATE INDEX runs_by_status ON runs (status, number);
CREATE INDEX runs_by_program ON runs (program, number);
CREATE INDEX runs_by_session ON runs (session, number) WHERE session IS NOT NULL;
CREATE INDEX runs_asking ON runs (number) WHERE waits_for = 'answer';
CREATE INDEX runs_by_owner ON runs (owner) WHERE owner IS NOT NULL;
CREATE INDEX runs_by_job ON runs (job) WHERE job IS NOT NULL;
CREATE INDEX runs_by_wake ON runs (wake_at) WHERE job IS NULL AND status = 'waiting' AND wake_at IS NOT NULL;
CREATE INDEX runs_passed_over ON runs (number)
WHERE job IS NULL AND owner IS NULL AND (status IN ('queued', 'running', 'suspended', 'orphaned') OR posted > 0);

CREATE TABLE pages (run bigint, seq bigint, body bytea NOT NULL, PRIMARY KEY (run, seq));
CREATE TABLE drafts (run bigint, step text COLLATE "C", start bigint, body bytea NOT NULL);
CREATE INDEX drafts_by_run ON drafts (run, start);  -- without the step, whose path can be too long for an index
CREATE TABLE inbox (
    run bigint, number bigint GENERATED ALWAYS AS IDENTITY, body bytea NOT NULL, PRIMARY KEY (run, number)
);

-- Nobody could renew while the server was down, so every lease starts afresh with it.
CREATE VIEW alive AS
SELECT id FROM connections WHERE greatest(renewed, pg_postmaster_start_time()) + lease > statement_timestamp();

CREATE VIEW headers AS
SELECT runs.*, alive.id IS NOT NULL AS owned,
    CASE WHEN alive.id IS NULL AND status IN ('running', 'suspended') THEN 'orphaned' ELSE status END AS seen
FROM runs LEFT JOIN alive ON alive.id = owner;

-- The queue is mostly empty, and a plan made for that reads all of a sudden backlog, or sorts it, for each job.
ALTER FUNCTION procrastinate_fetch_job_v2
SET plan_cache_mode = force_custom_plan SET enable_sort = off SET enable_bitmapscan = off;

-- A queue for each program. Its name is part of a channel's, which has 63 bytes at most.
CREATE FUNCTION queue_of(program text) RETURNS text LANGUAGE sql STABLE
RETURN left(regexp_replace(program, '[^ -~]', '_', 'g'), 23) || '-'
    || left(encode(sha256(convert_to(program, 'UTF8')), 'hex'), 16);

-- Gives a job to a run that has none and no live owner, in the transaction that made it due. Future jobs slow every
-- fetch, so a timer gets one only for its last minute. `clock` is the caller's, by which timers are set.
-- A job takes no lock: it ends with the claim, which is the lock, so no wake can wait behind or merge with another.
CREATE FUNCTION wake(it runs, clock float8) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    delay float8 := CASE
        WHEN it.status IN ('queued', 'running', 'suspended', 'orphaned') OR it.posted > 0 THEN 0
        WHEN it.status = 'waiting' THEN it.wake_at - clock
    END;
    deferred bigint;
BEGIN
    IF delay <= 60 AND it.job IS NULL THEN
        deferred := (procrastinate_defer_jobs_v1(ARRAY[ROW(
            queue_of(it.program), 'wake', least(greatest(it.priority, -2147483648), 2147483647), NULL, NULL,
            jsonb_build_object('run', it.id),
            CASE WHEN delay > 0 THEN statement_timestamp() + make_interval(secs => delay) END
        )::procrastinate_job_to_defer_v1]))[1];
        UPDATE runs SET job = deferred WHERE number = it.number;
    END IF;
END $$;

CREATE FUNCTION disown(it runs, clock float8) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE runs SET owner = NULL WHERE number = it.number;
    PERFORM wake(it, clock);
END $$;

-- The bodies of a batch travel as one value, and `span` is a body's place in it.
CREATE FUNCTION cut(bodies bytea, span jsonb) RETURNS bytea LANGUAGE sql IMMUTABLE
RETURN substring(bodies FROM (span -> 0)::integer + 1 FOR (span -> 1)::integer);

-- Answers 1 when written, 0 when later commands are waiting, and -1 when the run is no longer the caller's.
CREATE FUNCTION apply_commit(me bigint, it runs, call jsonb, bodies bytea, clock float8) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    reached bigint := call -> 'seq';
    obeyed bigint := call ->> 'obeyed';
    draft jsonb;
BEGIN
    IF it.epoch <> (call -> 'epoch')::bigint THEN
        RETURN -1;
    ELSIF it.owner IS DISTINCT FROM me THEN
        RETURN CASE WHEN it.owner IS NULL AND call ? 'release' AND it.seq = reached THEN 1 ELSE -1 END;
    ELSIF call ? 'page' AND it.seq >= reached THEN
        RETURN 1;
    ELSIF it.posted > obeyed THEN
        RETURN 0;
    ELSIF it.posted > 0 AND obeyed IS NOT NULL THEN
        DELETE FROM inbox WHERE run = it.number;
        it.posted := 0;
    END IF;
    IF call ? 'page' THEN
        INSERT INTO pages VALUES (it.number, reached, cut(bodies, call -> 'page'));
    END IF;
    IF call ? 'updated' THEN
        it.updated := call -> 'updated';
        it.seq := reached;
    END IF;
    IF call ? 'status' THEN
        it.status := call ->> 'status';
        it.stopping := call ->> 'stopping';
        it.waits_for := call ->> 'waits_for';
        it.wake_at := call ->> 'wake_at';
    END IF;
    UPDATE runs SET updated = it.updated, seq = it.seq, status = it.status, stopping = it.stopping,
        waits_for = it.waits_for, wake_at = it.wake_at, posted = it.posted, written = epoch,
        owner = CASE WHEN NOT call ? 'release' THEN me END
    WHERE number = it.number RETURNING * INTO it;
    IF call ? 'drafts' THEN
        DELETE FROM drafts WHERE call -> 'undraft' <> '[]' AND run = it.number AND call -> 'undraft' ? step;
        FOR nth IN 0 .. jsonb_array_length(call -> 'drafts') - 1 LOOP
            draft := call -> 'drafts' -> nth;
            DELETE FROM drafts WHERE run = it.number AND start = (draft -> 1)::bigint AND step = draft ->> 0;
            INSERT INTO drafts
            VALUES (it.number, draft ->> 0, (draft -> 1)::bigint, cut(bodies, call -> ('draft ' || nth)));
        END LOOP;
    END IF;
    IF it.owner IS NULL THEN
        IF it.job IS NOT NULL THEN  -- from a lapse of the lease, and made for the run as it was then
            UPDATE runs SET job = NULL WHERE number = it.number RETURNING * INTO it;
        END IF;
        PERFORM wake(it, clock);
    END IF;
    RETURN 1;
END $$;

-- One call of a batch. Answers -1 for an unknown run, 0 when refused, and otherwise 1, or the epoch of a claim.
CREATE FUNCTION apply(me bigint, call jsonb, bodies bytea, clock float8) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    verb text := call ->> 'verb';
    it runs;
    answer bigint := 1;
BEGIN
    IF verb = 'create' THEN
        INSERT INTO runs (id, program, session, priority, metadata, created, updated, seq, status, stopping, waits_for,
            wake_at, owner)
        VALUES (call ->> 'id', call ->> 'program', call ->> 'session', (call -> 'priority')::bigint,
            cut(bodies, call -> 'metadata'), (call -> 'created')::float8, (call -> 'updated')::float8,
            (call -> 'seq')::bigint, call ->> 'status', call ->> 'stopping', call ->> 'waits_for',
            (call ->> 'wake_at')::float8, CASE WHEN (call -> 'owned')::boolean THEN me END)
        ON CONFLICT (id) DO NOTHING RETURNING * INTO it;
        IF NOT FOUND THEN
            RETURN 0;
        END IF;
        INSERT INTO pages VALUES (it.number, it.seq, cut(bodies, call -> 'page'));
        IF it.owner IS NULL THEN
            PERFORM wake(it, clock);
        END IF;
        RETURN 1;
    END IF;

    SELECT * INTO it FROM runs WHERE id = call ->> 'id' FOR UPDATE;
    IF NOT FOUND THEN
        RETURN -1;
    END IF;
    CASE verb
    WHEN 'commit' THEN
        answer := apply_commit(me, it, call, bodies, clock);
    WHEN 'claim' THEN
        IF EXISTS (SELECT FROM alive WHERE id = it.owner AND id <> me) THEN
            RETURN 0;
        END IF;
        UPDATE runs SET owner = me, epoch = epoch + 1, job = NULL WHERE number = it.number RETURNING epoch INTO answer;
        IF it.job IS NOT NULL THEN
            PERFORM procrastinate_cancel_job_v1(it.job, false, true);
        END IF;
    WHEN 'disown' THEN
        IF it.owner = me AND it.epoch = (call -> 'epoch')::bigint THEN
            UPDATE runs SET written = least(written + 1, epoch) WHERE number = it.number;  -- it is not a death
            PERFORM disown(it, clock);
        END IF;
    WHEN 'post' THEN
        IF NOT EXISTS (SELECT FROM alive WHERE id = it.owner) THEN
            RETURN 0;
        END IF;
        INSERT INTO inbox (run, body) VALUES (it.number, cut(bodies, call -> 'body')) RETURNING number INTO it.posted;
        UPDATE runs SET posted = it.posted WHERE number = it.number;
        PERFORM pg_notify('dalsegno_' || it.owner, '');
        RETURN 1;
    WHEN 'delete' THEN
        IF EXISTS (SELECT FROM alive WHERE id = it.owner) THEN
            RETURN 0;
        END IF;
        DELETE FROM pages WHERE run = it.number;
        DELETE FROM drafts WHERE run = it.number;
        DELETE FROM inbox WHERE run = it.number;
        DELETE FROM runs WHERE number = it.number;
        PERFORM procrastinate_cancel_job_v1(it.job, false, true);
    WHEN 'watch', 'unwatch' THEN
        UPDATE runs SET watchers = ARRAY(
            SELECT id FROM connections WHERE (id = ANY (it.watchers) AND id <> me) OR (id = me AND verb = 'watch')
        ) WHERE number = it.number;
        RETURN 1;
    END CASE;
    -- NOTIFY makes the commits of all processes take turns, so a run that nobody watches sends none.
    IF it.watchers <> '{}' AND answer > 0 THEN
        PERFORM pg_notify('dalsegno_' || watcher, '') FROM unnest(it.watchers) watcher WHERE watcher <> me;
    END IF;
    RETURN answer;
END $$;

-- Renews a connection's lease and applies a batch of its calls, unless that batch was applied before: then its
-- answers were lost on the way, and are given again. Plans are kept, so none may count on a table staying small.
CREATE FUNCTION write(me bigint, serial bigint, seconds float8, clock float8, calls jsonb, bodies bytea)
RETURNS bigint[] LANGUAGE plpgsql
SET search_path = dalsegno, pg_temp SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    mine connections;
    given bigint[] := '{}';
    call jsonb;
BEGIN
    INSERT INTO connections VALUES (me, clock_timestamp(), make_interval(secs => seconds), 0, '{}')
    ON CONFLICT (id) DO UPDATE SET renewed = clock_timestamp() RETURNING * INTO mine;
    IF mine.batch >= serial THEN
        RETURN mine.answers;
    END IF;
    IF jsonb_array_length(calls) > 1 THEN  -- in one order, or two batches could deadlock
        PERFORM FROM runs WHERE id = ANY (ARRAY(SELECT jsonb_array_elements(calls) ->> 'id')) ORDER BY id FOR UPDATE;
    END IF;
    FOR call IN SELECT jsonb_array_elements(calls) LOOP
        given := given || apply(me, call, bodies, clock);
    END LOOP;
    UPDATE connections SET batch = serial, answers = given, renewed = clock_timestamp() WHERE id = me;
    RETURN given;
END $$;

CREATE FUNCTION leave(me bigint, clock float8) RETURNS void LANGUAGE plpgsql SET search_path = dalsegno, pg_temp AS $$
DECLARE
    it runs;
BEGIN
    DELETE FROM connections WHERE id = me OR renewed + lease < statement_timestamp() - interval '7 days';
    FOR it IN SELECT * FROM runs WHERE owner = me ORDER BY id FOR UPDATE LOOP
        PERFORM disown(it, clock);
        PERFORM pg_notify('dalsegno_' || watcher, '') FROM unnest(it.watchers) watcher;
    END LOOP;
END $$;

-- Wakes what no write announces: timers nearly due, the runs of dead owners, and those whose job ended with no claim.
-- A dead owner keeps its runs until they are claimed, so that one that was only slow loses nothing.
CREATE FUNCTION sweep(clock float8) RETURNS bigint LANGUAGE plpgsql
SET search_path = dalsegno, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    it runs;
    woken bigint := 0;
BEGIN
    FOR it IN
        SELECT * FROM runs WHERE number = ANY (ARRAY(
            (SELECT number FROM runs WHERE job IS NULL AND status = 'waiting' AND wake_at <= clock + 60
                AND owner IS NULL ORDER BY wake_at LIMIT 500)
            UNION ALL (SELECT number FROM runs WHERE job IS NULL AND owner IS NULL
                AND (status IN ('queued', 'running', 'suspended', 'orphaned') OR posted > 0) ORDER BY number LIMIT 500)
            UNION ALL (SELECT number FROM runs WHERE job IS NULL AND owner IS NOT NULL
                AND owner NOT IN (SELECT id FROM alive) ORDER BY owner LIMIT 500)
        )) AND job IS NULL AND NOT EXISTS (SELECT FROM alive WHERE id = owner)
        ORDER BY number FOR UPDATE SKIP LOCKED
    LOOP
        IF it.owner IS NULL OR it.status IN ('running', 'suspended') THEN
            PERFORM wake(it, clock);
        ELSE  -- it died with nothing under way
            PERFORM disown(it, clock);
        END IF;
        woken := woken + 1;
    END LOOP;
    RETURN woken;
END $$;
