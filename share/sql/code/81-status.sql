-- Details for inbox-stat. Most are read only when its first query shows that they are needed.

-- Count the arrivals (see 33-arrivals.sql) of one inbox, or of all if `p_inbox` is NULL, by tenant
-- and by the state that they will have.
CREATE FUNCTION inbox.arrival_depths(p_inbox text)
RETURNS TABLE (o_inbox text, o_tenant text, o_state text, o_size bigint, o_due_at timestamptz)
LANGUAGE plpgsql STABLE ROWS 10 AS $$
BEGIN
    RETURN QUERY
    SELECT inbox, tenant, state, count(*), min(due_at) FROM inbox.arrival a, inbox.arrival_state(a)
    WHERE (inbox = p_inbox) IS NOT FALSE GROUP BY 1, 2, 3;
END $$;

-- The age, in transactions, of the latest row of inbox.finished that is at least 5 seconds old.
CREATE FUNCTION inbox.settled_age() RETURNS integer LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT min(age) FROM inbox.inbox i, LATERAL (
        SELECT age(f.xmin) FROM inbox.finished f
        WHERE inbox = i.name AND NOT stripped AND done_at < now() - interval '5 seconds'
        ORDER BY done_at DESC LIMIT 1) latest WHERE age > 0);
END $$;

-- The state of a key's head, or NULL if it is leased. Each call makes its own index scan, for the
-- reason that inbox.places gives.
CREATE FUNCTION inbox.head_state(p_seq bigint) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    head int8multirange := multirange(inbox.one(p_seq));
BEGIN
    RETURN coalesce((SELECT 'dead' FROM inbox.dead WHERE seq = p_seq),
                    (SELECT inbox.ticket_state(due_at, charges, suspicion)
                     FROM inbox.tickets_of(head)),
                    (SELECT state FROM inbox.arrival a, inbox.arrival_state(a)
                     WHERE seq = p_seq AND key <> ''));
END $$;

-- The key with the most messages behind a head that is dead or not due.
CREATE FUNCTION inbox.worst_key(p_inbox text)
RETURNS TABLE (o_key text, o_behind bigint, o_head text, o_state text) LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT line.key, line.behind, (SELECT id FROM inbox.message WHERE seq = h.head), k.state
    FROM (SELECT key, tenant, count(*) AS behind
          FROM (SELECT key, tenant FROM inbox.blocked WHERE inbox = p_inbox
                UNION ALL
                SELECT key, tenant FROM inbox.arrival a, inbox.arrival_state(a)
                WHERE inbox = p_inbox AND inbox <> '' AND state = 'blocked') waiting
          GROUP BY key, tenant ORDER BY behind DESC, key OFFSET 0) line,
         LATERAL (SELECT coalesce(
                      (SELECT head FROM inbox.key k
                       WHERE (k.inbox, k.key, k.tenant) = (p_inbox, line.key, line.tenant)),
                      (SELECT min(seq) FROM inbox.arrival a
                       WHERE (a.key, a.tenant, a.inbox) = (line.key, line.tenant, p_inbox))) AS head
                  OFFSET 0) h,
         LATERAL (SELECT inbox.head_state(h.head) AS state OFFSET 0) k
    WHERE k.state <> 'ready' LIMIT 1;
END $$;

-- The latest error of the message that is next to be retried.
CREATE FUNCTION inbox.next_error(p_inbox text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT error FROM inbox.failure WHERE seq = (
        SELECT first_seq FROM inbox.ticket
        WHERE NOT ready AND size > 0 AND inbox = p_inbox AND due_at > now() AND charges > 0
        ORDER BY due_at LIMIT 1) ORDER BY number DESC LIMIT 1);
END $$;

-- The latest error of one of the messages that were snoozed with an error.
CREATE FUNCTION inbox.snooze_error(p_inbox text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT error FROM inbox.failure WHERE seq = (
        SELECT first_seq FROM inbox.ticket
        WHERE NOT ready AND size > 0 AND inbox = p_inbox AND due_since IS NOT NULL
          AND inbox.ticket_state(due_at, charges, suspicion) = 'scheduled'
        ORDER BY due_at LIMIT 1) ORDER BY number DESC LIMIT 1);
END $$;

-- The bytes on disk of the tables that grow with messages, indexes included, and an upper bound on
-- the number of messages. While one of the tables is locked, as by VACUUM FULL, both are NULL, so
-- that the rest of the status can still be read.
CREATE FUNCTION inbox.store_size(OUT bytes bigint, OUT most_messages bigint)
LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
BEGIN
    SELECT sum(pg_total_relation_size(('inbox.' || name)::regclass)),
           (SELECT max(seq) - min(seq) + 1 FROM inbox.message)
    INTO bytes, most_messages
    FROM unnest(ARRAY['message', 'ticket', 'blocked', 'arrival', 'key', 'lease', 'finished', 'dead',
                      'failure', 'original', 'result', 'conflict_claim', 'expiry', 'tally']) name;
EXCEPTION WHEN lock_not_available THEN
    NULL;
END $$;
