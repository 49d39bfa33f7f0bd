-- Version 2: conflicts, settings, arrivals, ready tickets, the age of unfinished work, tenants'
-- turns, limits, holds, expiry, results and retention.

-- The first LOCK blocks no reader or writer, and waits long enough for autovacuum to give way. The
-- second is exclusive, so that no old tool commits during the upgrade. It takes the busiest tables
-- first.
SET LOCAL lock_timeout = '10s';
LOCK inbox.inbox, inbox.worker, inbox.key, inbox.message, inbox.ticket, inbox.lease, inbox.blocked,
     inbox.dead, inbox.finished, inbox.failure, inbox.tally IN SHARE UPDATE EXCLUSIVE MODE;
SET LOCAL lock_timeout = '500ms';
LOCK inbox.inbox, inbox.worker, inbox.key, inbox.message, inbox.ticket, inbox.lease, inbox.blocked,
     inbox.dead, inbox.finished, inbox.failure, inbox.tally;

-- Version 1 kept no list of its functions and types, so they are dropped by name.
DROP FUNCTION IF EXISTS
    inbox.members(int8multirange), inbox.size(int8multirange), inbox.one(bigint), inbox.ms(bigint),
    inbox.weight(bytea,text), inbox.fresh(bigint,timestamptz,integer), inbox.issue(inbox.entry[]),
    inbox.note_failure(bigint,integer,text), inbox.count(text,jsonb),
    inbox.lock_keys(text,text[],text[]), inbox.promote(tid[]),
    inbox.enqueue(text,inbox.entry[],text[],text[]), inbox.advance_keys(bigint[]),
    inbox.rows(text,inbox.batch,bigint[],timestamptz),
    inbox.insert_all(text,inbox.batch,bigint[],timestamptz), inbox.tokens(bytea),
    inbox.differ(inbox.message,inbox.message),
    inbox.insert_new(text,inbox.batch,bigint[],timestamptz), inbox.is_plain(inbox.batch),
    inbox.admit(text,inbox.batch,bigint[],timestamptz), inbox.store(text,inbox.batch,boolean),
    inbox.mask(text), inbox.unmask(text), inbox.refuse(text), inbox.member_text(text,text,integer),
    inbox.member_bytes(text,text), inbox.member_base64(text), inbox.member_time_us(text),
    inbox.member_duration_ms(text), inbox.member_priority(text), inbox.member_json(text,text),
    inbox.read_member(inbox.batch,text,text), inbox.read_envelope(json),
    inbox."join"(uuid,text,text,text,integer,bigint,integer,boolean), inbox.renew(uuid,bigint),
    inbox.fence(uuid), inbox.give_back(uuid,bigint,boolean), inbox.void_lease(uuid,bigint),
    inbox.leave(uuid,text,jsonb,boolean), inbox.blame_crash(inbox.worker,inbox.lease),
    inbox.reap(text), inbox.state_lock(text), inbox.next_priority(text,text,uuid,boolean,bigint),
    inbox.next_due(text,text,uuid,boolean), inbox.finish_drain(text),
    inbox.front(inbox.ticket,integer,bigint),
    inbox.pick(text,text,uuid,boolean,timestamptz,integer,bigint),
    inbox.take(uuid,bigint,inbox.ticket[],integer,bigint),
    inbox.lease(uuid,bigint,text,text,uuid,boolean,integer,bigint),
    inbox.set_back(inbox.lease,uuid,inbox.setback[]),
    inbox.settle(uuid,uuid,bigint[],int8multirange,inbox.setback[],bigint[],int8multirange,jsonb),
    inbox.places(inbox.filter,int8multirange), inbox.named(text[]), inbox.may_hold(bytea,bytea),
    inbox.find(inbox.filter,int8multirange,integer,bigint), inbox.errors(bigint,integer),
    inbox.set_of(bigint[]), inbox.hold_keys(text,bigint[],inbox.keyring),
    inbox.release_keys(text,inbox.keyring), inbox.withdraw_waiting(int8multirange),
    inbox.withdraw_leased(int8multirange), inbox.cut_finished(inbox.finished,int8multirange),
    inbox.withdraw_finished(text,int8multirange), inbox.drop_history(bigint[]),
    inbox.strip(bigint[]), inbox.wipe(bigint[],boolean), inbox.cancel(text,bigint[]),
    inbox.retry(text,bigint[],timestamptz,bigint[],integer), inbox.purge(text,bigint[]),
    inbox.revise(text,inbox.batch,bigint[],timestamptz,bigint[]),
    inbox.readmit(text,inbox.batch,bigint[]), inbox.erase(text,bigint[]),
    inbox.finish_erasing(text), inbox.prune(text,timestamptz,boolean,integer),
    inbox.set_state(text,text), inbox.progress(text), inbox.settled_age(), inbox.worst_key(text),
    inbox.next_error(text);
DROP TYPE IF EXISTS inbox.entry, inbox.batch, inbox.setback, inbox.filter, inbox.keyring;

-- The row of the latest version says which revision of the code is installed, and which objects the
-- next upgrade must drop.
ALTER TABLE inbox.schema_version ADD code_revision integer, ADD code_objects text[];

-- The mark tells an inbox apart from one of the same name in another database, or from an earlier
-- one that was dropped.
ALTER TABLE inbox.inbox
    ADD mark uuid NOT NULL DEFAULT gen_random_uuid(),
    ADD on_conflict text NOT NULL DEFAULT 'keep' CHECK (on_conflict IN ('keep', 'drop'));

-- Digests of what the message held before it was repaired or lost its payload.
ALTER TABLE inbox.message ADD digests uuid[];

-- The id under which a conflict arrived, since its dead letter has an id of its own. The row is
-- deleted when the conflict is erased or deleted.
CREATE TABLE inbox.conflict_claim (
    seq bigint PRIMARY KEY,
    id text COLLATE "C" NOT NULL
);
CREATE INDEX conflict_claim_id ON inbox.conflict_claim (id);

-- When the oldest of the row's messages first fell due, if that was before due_at. The time is kept
-- through failures, and cleared when a handler or an operator asks for a fresh start.
ALTER TABLE inbox.ticket ADD due_since timestamptz;
ALTER TABLE inbox.lease ADD due_since timestamptz;

-- Where tenants take turns, a lease's seqs have many ranges, but a lease is too short-lived to be
-- worth compressing.
ALTER TABLE inbox.lease ALTER seqs SET STORAGE EXTERNAL;
DO $$ BEGIN
    ALTER TABLE inbox.finished ALTER seqs SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL; -- the server was built without it
END $$;

-- Messages that were taken out of a lease, and whose handlers may still be running.
CREATE TABLE inbox.recalled_lease (
    seq bigint PRIMARY KEY,
    worker uuid NOT NULL,
    serial bigint NOT NULL
);
CREATE INDEX recalled_lease_worker ON inbox.recalled_lease (worker);

-- When an ingester last reported that it is reading a source, and when a source last refused input.
CREATE TABLE inbox.source_check_in (
    inbox text COLLATE "C" PRIMARY KEY,
    seen_at timestamptz NOT NULL,
    refused_at timestamptz
);

-- One more place where a message can be, besides those that 001.sql lists. An arrival is a message
-- with a key that an application accepted, and that has not yet joined that key's line. No inbox
-- name or key is empty, so the indexes' conditions only keep other queries from using them.
CREATE TABLE inbox.arrival (
    seq bigint NOT NULL,
    due_at timestamptz NOT NULL,
    priority integer NOT NULL,
    supersede boolean NOT NULL DEFAULT false,
    inbox text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    PRIMARY KEY (key, tenant, inbox, seq)
);
CREATE INDEX arrival_urgency ON inbox.arrival (inbox, priority DESC, tenant, due_at) WHERE inbox <> '';
CREATE INDEX arrival_seq ON inbox.arrival (seq) WHERE key <> '';

-- Committing a row that has `wakes` set wakes the inbox's workers.
ALTER TABLE inbox.tally ADD wakes boolean NOT NULL DEFAULT false;

-- The limits. A rate allows rate_starts starts in any period of rate_ms. limits_revision rises
-- whenever a limit of the inbox or of one of its tenants changes.
ALTER TABLE inbox.inbox
    ADD concurrency integer, ADD rate_starts integer, ADD rate_ms bigint,
    ADD tenant_concurrency integer, ADD tenant_rate_starts integer, ADD tenant_rate_ms bigint,
    ADD limits_revision bigint NOT NULL DEFAULT 0;

-- A tenant's own limits. Where one is NULL, the inbox's limit for each tenant applies.
CREATE TABLE inbox.tenant_limit (
    concurrency integer, -- 0 pauses the tenant
    rate_starts integer,
    rate_ms bigint,
    inbox text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    PRIMARY KEY (inbox, tenant)
);

-- Here and in the next two tables, a scope is 'inbox', or 'tenant:' and a tenant's name.
--
-- Starts that a worker has been allowed under a rate, and has not yet reported. They count against
-- every period until the worker reports them. A permit that is `waiting` has not been granted yet,
-- and only keeps new leases from taking the room that it needs.
CREATE TABLE inbox.permit (
    worker uuid NOT NULL,
    serial bigint NOT NULL,
    rate_ms bigint NOT NULL,
    size integer NOT NULL,
    waiting boolean NOT NULL,
    inbox text COLLATE "C" NOT NULL,
    scope text COLLATE "C" NOT NULL,
    PRIMARY KEY (worker, serial, scope)
);
CREATE INDEX permit_scope ON inbox.permit (inbox, scope);

-- Reported starts, for the rates: `size` messages of the scope started at or before `at`.
CREATE TABLE inbox.start (
    at timestamptz NOT NULL,
    kept_until timestamptz NOT NULL,
    size bigint NOT NULL,
    inbox text COLLATE "C" NOT NULL,
    scope text COLLATE "C" NOT NULL,
    PRIMARY KEY (inbox, scope, at)
);
CREATE INDEX start_age ON inbox.start (kept_until);

-- A hold, whose scope may also be 'worker:' and a worker's id. When the hold ends, one message, the
-- scout, runs first. The row is deleted once the scout has run without asking for another hold.
CREATE TABLE inbox.hold (
    began_at timestamptz NOT NULL,
    ends_at timestamptz NOT NULL,
    holder bigint NOT NULL, -- the message that asked last. Its history has the error
    scout bigint, -- the message that was leased first after the hold ended
    streak integer NOT NULL, -- how many scouts in a row have asked for another hold
    inbox text COLLATE "C" NOT NULL,
    scope text COLLATE "C" NOT NULL,
    holders int8multirange NOT NULL, -- messages that have asked. Reset when one asks again
    PRIMARY KEY (inbox, scope)
);
CREATE INDEX hold_end ON inbox.hold (inbox, ends_at);
CREATE INDEX hold_scout ON inbox.hold (inbox, scout) WHERE scout IS NOT NULL;

-- The scope of the hold that the attempt asked for.
ALTER TABLE inbox.failure ADD hold text COLLATE "C";

-- The tenant that had the last turn at a priority. `at` is in the index so that a scan finds the
-- live version of the row first, however many dead versions an old snapshot keeps.
CREATE TABLE inbox.turn (
    at timestamptz NOT NULL,
    priority integer NOT NULL,
    inbox text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    PRIMARY KEY (inbox, priority, at)
);

-- A tenant that has parked tickets (see code/52-parking.sql), and when some are next to be
-- unparked.
CREATE TABLE inbox.parked_tenant (
    until timestamptz NOT NULL,
    is_limited boolean NOT NULL, -- it waits for its rate, and is neither held nor paused
    inbox text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    PRIMARY KEY (inbox, tenant)
);
CREATE INDEX parked_tenant_until ON inbox.parked_tenant (inbox, is_limited, until);

-- The first and the last time that a worker found the inbox's limit used up, since it last got a
-- message.
ALTER TABLE inbox.worker ADD refused_since timestamptz, ADD refused_at timestamptz;

-- No attempt starts after expires_at. `supersede` is true or NULL, and is stored so that it can be
-- passed on with the envelope.
ALTER TABLE inbox.message ADD expires_at timestamptz, ADD supersede boolean;
ALTER TABLE inbox.finished DROP CONSTRAINT finished_outcome_check,
    ADD CONSTRAINT finished_outcome_check
        CHECK (outcome IN ('done', 'purged', 'erased', 'expired', 'superseded'));

-- A digest of the fields that a later message must share to supersede this one. It is filled in
-- when a superseding message next joins the key.
ALTER TABLE inbox.blocked ADD kind uuid;
CREATE INDEX blocked_kind ON inbox.blocked (kind) WHERE kind IS NOT NULL;

-- Sets of messages to check for expiry at the time `at`, since they may have expired by then.
CREATE TABLE inbox.expiry (
    first_seq bigint NOT NULL,
    at timestamptz NOT NULL,
    inbox text COLLATE "C" NOT NULL,
    seqs int8multirange NOT NULL,
    PRIMARY KEY (inbox, at, first_seq)
);

-- The result that the handler gave for a message that is done: a JSON value, as it was written.
CREATE TABLE inbox.result (
    seq bigint PRIMARY KEY,
    value text NOT NULL
);

-- Workers prune the payloads and the ids of messages that finished longer ago than these periods.
-- NULL keeps them for ever.
ALTER TABLE inbox.inbox ADD keep_payloads_ms bigint, ADD keep_ids_ms bigint;

-- The messages of a lease that an operator has cancelled. Their worker stops their handlers, and
-- the messages become dead letters instead of waiting again.
ALTER TABLE inbox.lease ADD cancelled int8multirange;

-- A correlation id may be too long for an index entry, so the index holds its hash.
CREATE INDEX message_correlation ON inbox.message (hashtextextended(correlation_id, 0), seq)
    WHERE correlation_id IS NOT NULL;

-- Give each role the same privileges on the new tables that it has on inbox.message.
DO $$
DECLARE
    given record;
BEGIN
    FOR given IN SELECT privilege_type, grantee FROM pg_class, aclexplode(relacl)
                 WHERE oid = 'inbox.message'::regclass AND grantee <> relowner
    LOOP
        EXECUTE format('GRANT %s ON inbox.conflict_claim, inbox.recalled_lease, inbox.arrival,
                        inbox.source_check_in, inbox.tenant_limit, inbox.permit, inbox.start,
                        inbox.hold, inbox.turn, inbox.parked_tenant, inbox.expiry, inbox.result
                        TO %s', given.privilege_type,
                       CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END);
    END LOOP;
END $$;

-- A query in version 1 could make PostgreSQL mark live entries of this index as dead.
REINDEX INDEX inbox.finished_seqs;

-- Logical replication does not copy sequences, so no order may depend on one. From now on, a
-- failure's number follows the last number of its message, and a blocked message's place follows
-- the last place of its key.
ALTER TABLE inbox.failure ALTER number DROP IDENTITY;
DROP SEQUENCE inbox.place;

-- If the sequence inbox.place had fallen behind, blocked messages got places before their key's
-- place and never ran, and the key may have lost its row. Line such messages up again in the order
-- in which they were accepted. If the key has no row, create one, with the first message as its
-- head.
DO $$
DECLARE
    line record;
    first inbox.blocked;
BEGIN
    FOR line IN SELECT inbox, key, tenant, array_agg(seq) AS seqs, bool_and(k.place IS NULL) AS lost
                FROM inbox.blocked b LEFT JOIN inbox.key k USING (inbox, key, tenant)
                GROUP BY inbox, key, tenant HAVING bool_or((b.place > k.place) IS NOT TRUE)
    LOOP
        UPDATE inbox.blocked SET place = seq WHERE seq = ANY (line.seqs);
        UPDATE inbox.key SET place = 0
        WHERE (inbox, key, tenant) = (line.inbox, line.key, line.tenant);
        CONTINUE WHEN NOT line.lost;
        DELETE FROM inbox.blocked WHERE seq = (SELECT min(seq) FROM unnest(line.seqs) seq)
        RETURNING * INTO first;
        INSERT INTO inbox.key (head, inbox, tenant, key)
        VALUES (first.seq, first.inbox, first.tenant, first.key);
        INSERT INTO inbox.ticket (first_seq, due_at, weight, size, priority, attempt, inbox, tenant,
                                  seqs)
        SELECT seq, first.due_at,
               coalesce(octet_length(payload), 0) + coalesce(octet_length(headers), 0),
               1, priority, first.attempt, inbox, tenant, int8multirange(int8range(seq, seq + 1))
        FROM inbox.message WHERE seq = first.seq;
    END LOOP;
END $$;

-- A ticket is marked ready once it is known to be due, and during a drain only if it was due by the
-- cutoff. Ready tickets are indexed by priority and the others by time, so that a lease need not
-- visit every priority or read tickets that are not due. Workers mark tickets as they fall due.
DROP INDEX inbox.ticket_due, inbox.ticket_due_by_tenant;
ALTER TABLE inbox.ticket ADD ready boolean NOT NULL DEFAULT true,
    ADD parked boolean NOT NULL DEFAULT false; -- it is ready, but its tenant cannot start anything
ALTER TABLE inbox.ticket ALTER ready DROP DEFAULT;
UPDATE inbox.ticket SET ready = false WHERE due_at > now();
-- `size > 0` and `weight >= 0` are always true. They keep a query from using one of these indexes
-- unless it states the same condition.
CREATE INDEX ticket_ready ON inbox.ticket (inbox, priority DESC, tenant, due_at, first_seq)
    WHERE ready AND NOT parked AND size > 0;
CREATE INDEX ticket_parked ON inbox.ticket (inbox, tenant, priority DESC, due_at, first_seq)
    WHERE parked;
CREATE INDEX ticket_ready_by_tenant ON inbox.ticket (tenant, inbox, priority DESC, due_at, first_seq)
    WHERE ready AND tenant <> '';
CREATE INDEX ticket_scheduled ON inbox.ticket (inbox, due_at, priority DESC, first_seq)
    WHERE NOT ready AND size > 0;
CREATE INDEX ticket_scheduled_by_tenant
    ON inbox.ticket (inbox, tenant, due_at, priority DESC, first_seq) WHERE NOT ready AND weight >= 0;

-- A ticket of one message is found by its primary key, which is far cheaper to write.
DROP INDEX inbox.ticket_seqs;
CREATE INDEX ticket_seqs ON inbox.ticket USING gist (seqs) WHERE size > 1;

-- For a search by time. The index holds only the earliest and the latest time of each 2 MiB of the
-- table, so an insert at the table's end writes nothing to it. Autovacuum summarizes each range of
-- pages once it is full.
CREATE INDEX message_accepted ON inbox.message USING brin (accepted_at)
    WITH (pages_per_range = 256, autosummarize = on);

-- No key is empty, so the condition selects the same rows as IS NOT NULL. Unlike IS NOT NULL, it
-- keeps other queries from using the index.
CREATE INDEX message_key ON inbox.message (key, seq) WHERE key <> '';

-- For an invalid dead letter, a hash of the id in its header `inbox-claimed-id`, taken as a JSON
-- string. It is 0 if the letter claims several ids.
ALTER TABLE inbox.dead ADD claim bigint;
UPDATE inbox.dead d SET claim = (
    SELECT CASE WHEN count(*) > 1 THEN 0 ELSE min(hashtextextended(claimed[1], 0)) END
    FROM inbox.message m,
         regexp_matches(headers, E'"inbox-claimed-id":("(?:[^"\\\\]|\\\\.)*")', 'g') claimed
    WHERE m.seq = d.seq)
WHERE reason = 'invalid';
DROP INDEX inbox.dead_invalid;
CREATE INDEX dead_claim ON inbox.dead (claim) WHERE claim IS NOT NULL;

-- Cut scattered sets of finished messages as inbox.pieces does.
WITH scattered AS (
    DELETE FROM inbox.finished
    WHERE upper(seqs) - lower(seqs) > 16 * (SELECT sum(upper(r) - lower(r)) FROM unnest(seqs) r)
    RETURNING *
)
INSERT INTO inbox.finished (first_seq, done_at, attempt, outcome, stripped, inbox, seqs)
SELECT lower(piece), done_at, attempt, outcome, stripped, inbox, piece
FROM scattered, LATERAL (SELECT range_agg(r) AS piece FROM unnest(seqs) r GROUP BY lower(r) >> 8) cut;

-- These let a listing skip the finished messages of other inboxes, or all messages that are done.
-- `attempt >= 0` is always true, and keeps other queries from using these indexes. `first_seq + 0`
-- keeps the listing's query from using the primary key instead.
CREATE INDEX finished_inbox ON inbox.finished (inbox, first_seq) WHERE attempt >= 0;
CREATE INDEX finished_removed ON inbox.finished ((first_seq + 0))
    WHERE attempt >= 0 AND outcome <> 'done';

-- The transaction that last made the ticket ready, or else the one that wrote it (see
-- code/57-bookmarks.sql). An UPDATE that sets `ready` or clears `parked` must also set `stamp` to
-- its default. Only a query with a condition on `stamp` can use the index.
ALTER TABLE inbox.ticket ADD stamp xid8;
ALTER TABLE inbox.ticket ALTER stamp SET DEFAULT pg_current_xact_id();
CREATE INDEX ticket_stamp ON inbox.ticket (inbox, stamp)
    WHERE ready AND NOT parked AND stamp IS NOT NULL;

-- The transaction that accepted the message. Bookmarks use it as they use a ticket's stamp.
ALTER TABLE inbox.arrival ADD stamp xid8 NOT NULL DEFAULT pg_current_xact_id();
CREATE INDEX arrival_stamp ON inbox.arrival (inbox, stamp) WHERE stamp IS NOT NULL;
