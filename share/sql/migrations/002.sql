-- Version 2: conflicts, settings, arrivals, ready tickets, the age of unfinished work, tenants' turns,
-- limits, holds, expiry, results and retention.

-- The first lock holds up no reader or writer, and waits long enough for autovacuum to give way.
-- The second takes the busiest tables first, so that no old tool commits beside the upgrade.
SET LOCAL lock_timeout = '10s';
LOCK inbox.inbox, inbox.worker, inbox.key, inbox.message, inbox.ticket, inbox.lease, inbox.blocked,
     inbox.dead, inbox.finished, inbox.failure, inbox.tally IN SHARE UPDATE EXCLUSIVE MODE;
SET LOCAL lock_timeout = '500ms';
LOCK inbox.inbox, inbox.worker, inbox.key, inbox.message, inbox.ticket, inbox.lease, inbox.blocked,
     inbox.dead, inbox.finished, inbox.failure, inbox.tally;

-- Version 1 kept no list of its code.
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

-- The row of the latest version says which code is installed, and what the next must drop.
ALTER TABLE inbox.schema_version ADD code_revision integer, ADD code_objects text[];

-- The mark tells an inbox from one of the same name in another database, or one that came before.
ALTER TABLE inbox.inbox
    ADD mark uuid NOT NULL DEFAULT gen_random_uuid(),
    ADD on_conflict text NOT NULL DEFAULT 'keep' CHECK (on_conflict IN ('keep', 'drop'));

-- Digests of what the message held before it was repaired or lost its payload.
ALTER TABLE inbox.message ADD digests uuid[];

-- The id under which a conflict arrived. The row goes when the conflict is erased or deleted.
CREATE TABLE inbox.conflict_claim (
    seq bigint PRIMARY KEY,
    id text COLLATE "C" NOT NULL
);
CREATE INDEX conflict_claim_id ON inbox.conflict_claim (id);

-- When the oldest of the messages first fell due, if that was before due_at. It is kept through
-- failures, and forgotten when a handler or an operator asks for a fresh start.
ALTER TABLE inbox.ticket ADD due_since timestamptz;
ALTER TABLE inbox.lease ADD due_since timestamptz;

-- Where tenants take turns, a lease has many ranges. It is too short-lived to be worth compressing.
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

-- When an ingester that reads a source last said so, and when its source last refused input.
CREATE TABLE inbox.source_check_in (
    inbox text COLLATE "C" PRIMARY KEY,
    seen_at timestamptz NOT NULL,
    refused_at timestamptz
);

-- One more place for a message: an application accepted it with a key, and it has not yet been put
-- at that key's back. No name is empty, so the conditions only keep other queries from the indexes.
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

-- The commit of such a row wakes the inbox's workers.
ALTER TABLE inbox.tally ADD wakes boolean NOT NULL DEFAULT false;

-- The limits. A rate is so many starts in any period. The revision rises whenever a limit of the
-- inbox or of one of its tenants changes.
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
-- every period until it does. A permit that is `waiting` only keeps new leases from the room.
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

-- Starts that had happened by a time.
CREATE TABLE inbox.start (
    at timestamptz NOT NULL,
    kept_until timestamptz NOT NULL,
    size bigint NOT NULL,
    inbox text COLLATE "C" NOT NULL,
    scope text COLLATE "C" NOT NULL,
    PRIMARY KEY (inbox, scope, at)
);
CREATE INDEX start_age ON inbox.start (kept_until);

-- A hold, whose scope may also be 'worker:' and a worker's id. After its end one message goes first,
-- and the row is deleted when that one has run without holding again.
CREATE TABLE inbox.hold (
    began_at timestamptz NOT NULL,
    ends_at timestamptz NOT NULL,
    holder bigint NOT NULL, -- the message that asked last. Its history has the error
    scout bigint, -- the message that went first
    streak integer NOT NULL, -- how many scouts in a row have held again
    inbox text COLLATE "C" NOT NULL,
    scope text COLLATE "C" NOT NULL,
    holders int8multirange NOT NULL, -- those that have asked, since one last asked a second time
    PRIMARY KEY (inbox, scope)
);
CREATE INDEX hold_end ON inbox.hold (inbox, ends_at);
CREATE INDEX hold_scout ON inbox.hold (inbox, scout) WHERE scout IS NOT NULL;

-- The scope of the hold that the attempt asked for.
ALTER TABLE inbox.failure ADD hold text COLLATE "C";

-- The tenant that had the last turn at a priority. The time is in the index so that the live version
-- of the row is at its front, however many dead ones an old snapshot keeps.
CREATE TABLE inbox.turn (
    at timestamptz NOT NULL,
    priority integer NOT NULL,
    inbox text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    PRIMARY KEY (inbox, priority, at)
);

-- A tenant that has parked tickets, and when the first of them are next put back.
CREATE TABLE inbox.parked_tenant (
    until timestamptz NOT NULL,
    is_limited boolean NOT NULL, -- it waits for its rate, and is neither held nor paused
    inbox text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    PRIMARY KEY (inbox, tenant)
);
CREATE INDEX parked_tenant_until ON inbox.parked_tenant (inbox, is_limited, until);

-- When a worker first and last found the inbox's limit used up, since it last got a message.
ALTER TABLE inbox.worker ADD refused_since timestamptz, ADD refused_at timestamptz;

-- No attempt starts after expires_at. `supersede` is true or NULL, and is kept to be passed on.
ALTER TABLE inbox.message ADD expires_at timestamptz, ADD supersede boolean;
ALTER TABLE inbox.finished DROP CONSTRAINT finished_outcome_check,
    ADD CONSTRAINT finished_outcome_check
        CHECK (outcome IN ('done', 'purged', 'erased', 'expired', 'superseded'));

-- A digest of what a later message must share to supersede this one, filled in when one first asks.
ALTER TABLE inbox.blocked ADD kind uuid;
CREATE INDEX blocked_kind ON inbox.blocked (kind) WHERE kind IS NOT NULL;

-- Messages to look at once a time has come, since they may have expired by then.
CREATE TABLE inbox.expiry (
    first_seq bigint NOT NULL,
    at timestamptz NOT NULL,
    inbox text COLLATE "C" NOT NULL,
    seqs int8multirange NOT NULL,
    PRIMARY KEY (inbox, at, first_seq)
);

-- What the handler of a message that is done answered: a JSON value, as it was written.
CREATE TABLE inbox.result (
    seq bigint PRIMARY KEY,
    value text NOT NULL
);

-- Workers prune what finished longer ago than these. NULL is for ever.
ALTER TABLE inbox.inbox ADD keep_payloads_ms bigint, ADD keep_ids_ms bigint;

-- Those of a lease's messages that an operator has cancelled. Their worker stops their handlers,
-- and they become dead letters instead of waiting again.
ALTER TABLE inbox.lease ADD cancelled int8multirange;

-- A correlation id may be longer than an index allows, so this has its hash.
CREATE INDEX message_correlation ON inbox.message (hashtextextended(correlation_id, 0), seq)
    WHERE correlation_id IS NOT NULL;

-- A role that was granted the tables gets the same on the new ones.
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

-- A search of version 1 could make PostgreSQL mark live entries of this index as dead.
REINDEX INDEX inbox.finished_seqs;

-- Logical replication copies no sequence, so no order depends on one. A failure's number follows
-- its message's last, and a blocked message's place follows its key's last.
ALTER TABLE inbox.failure ALTER number DROP IDENTITY;
DROP SEQUENCE inbox.place;

-- Where that sequence had fallen behind, messages were put before their key's place and never ran,
-- and the key may have lost its row. Line them up again in the order accepted, and give a key that
-- has no row its first.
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
-- cutoff. Ready tickets are found by priority and the others by time, so that a lease reads neither
-- every priority nor what is not due. A worker marks tickets as they fall due.
DROP INDEX inbox.ticket_due, inbox.ticket_due_by_tenant;
ALTER TABLE inbox.ticket ADD ready boolean NOT NULL DEFAULT true,
    ADD parked boolean NOT NULL DEFAULT false; -- it is ready, but its tenant cannot start anything
ALTER TABLE inbox.ticket ALTER ready DROP DEFAULT;
UPDATE inbox.ticket SET ready = false WHERE due_at > now();
-- Every size is above 0, and no weight below. Those conditions only keep other queries from an index.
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

-- For a search by time. It holds only the earliest and the latest time of each 2 MiB of the table, so
-- an insert at the table's end writes nothing to it. Autovacuum sums up each stretch once it is full.
CREATE INDEX message_accepted ON inbox.message USING brin (accepted_at)
    WITH (pages_per_range = 256, autosummarize = on);

-- No key is empty. Unlike IS NOT NULL, that condition keeps other queries from the index.
CREATE INDEX message_key ON inbox.message (key, seq) WHERE key <> '';

-- A hash of the id that an invalid letter claims in its headers, as a JSON string. It is 0 if the
-- letter claims several.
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

-- For a listing to pass over other inboxes' history, or over all that is done. No attempt is below 0:
-- that condition keeps other queries from these, and the sum keeps this search from the primary key.
CREATE INDEX finished_inbox ON inbox.finished (inbox, first_seq) WHERE attempt >= 0;
CREATE INDEX finished_removed ON inbox.finished ((first_seq + 0))
    WHERE attempt >= 0 AND outcome <> 'done';

-- The transaction that last made the ticket ready, or else wrote it. An UPDATE that sets `ready` or
-- clears `parked` must also set this to its default. Only a query on it can use the index.
ALTER TABLE inbox.ticket ADD stamp xid8;
ALTER TABLE inbox.ticket ALTER stamp SET DEFAULT pg_current_xact_id();
CREATE INDEX ticket_stamp ON inbox.ticket (inbox, stamp)
    WHERE ready AND NOT parked AND stamp IS NOT NULL;

-- The transaction that accepted the message, likewise.
ALTER TABLE inbox.arrival ADD stamp xid8 NOT NULL DEFAULT pg_current_xact_id();
CREATE INDEX arrival_stamp ON inbox.arrival (inbox, stamp) WHERE stamp IS NOT NULL;
