-- Storing a batch, for inbox-ingest and for sends.

-- Whether all new messages of the batch can share one ticket (see 24-tickets.sql) that is due now.
CREATE FUNCTION inbox.is_plain(b inbox.batch) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT num_nonnulls((b).keys, (b).visible_at_us, (b).delay_ms, (b).faults, (b).priorities) = 0
       AND ((b).tenants IS NULL OR ((b).tenants[1] = ALL ((b).tenants)) IS TRUE)
$$;

-- Write tickets, as inbox.issue does, for the new messages of a batch that has no keys. The values
-- come from the batch, which costs much less than reading each message back.
CREATE FUNCTION inbox.issue_batch(p_inbox text, b inbox.batch, p_seqs bigint[], present timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ready_until timestamptz := inbox.ready_until(p_inbox, present);
BEGIN
    INSERT INTO inbox.ticket (first_seq, due_at, ready, weight, size, seqs, inbox, tenant, priority)
    SELECT min(seq), due, due <= ready_until, sum(weight), count(*), range_agg(inbox.one(seq)),
           p_inbox, tenant, priority
    FROM (SELECT seq, greatest(inbox.time_of(at_us, delay_ms, present), present) AS due,
                 inbox.weight(payload, headers)::integer AS weight,
                 coalesce(tenant, '') COLLATE "C" AS tenant, coalesce(priority, 0) AS priority
          FROM (SELECT unnest(p_seqs) AS seq, unnest(b.visible_at_us) AS at_us,
                       unnest(b.delay_ms) AS delay_ms, unnest(b.payloads) AS payload,
                       unnest(b.headers) AS headers, unnest(b.tenants) AS tenant,
                       unnest(b.priorities) AS priority, unnest(b.faults) AS fault) given
          WHERE seq > 0 AND fault IS NULL) new
    GROUP BY tenant, priority, due ORDER BY tenant, min(seq);
END $$;

-- Put each new message in its first state: a dead letter if it is invalid, and otherwise waiting.
CREATE FUNCTION inbox.admit(p_inbox text, b inbox.batch, seqs bigint[], present timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    entries inbox.entry[];
    superseding bigint[];
BEGIN
    IF b.faults IS NOT NULL THEN
        WITH invalid AS (
            SELECT * FROM unnest(seqs, b.faults) AS given (seq, fault)
            WHERE seq > 0 AND fault IS NOT NULL
        ), buried AS (
            INSERT INTO inbox.dead (seq, dead_at, attempt, inbox, reason)
            SELECT seq, present, 0, p_inbox, 'invalid' FROM invalid
        )
        INSERT INTO inbox.failure (seq, number, at, attempt, error)
        SELECT seq, 1, present, 0, fault FROM invalid;
    END IF;
    IF b.keys IS NULL THEN
        PERFORM inbox.issue_batch(p_inbox, b, seqs, present);
        RETURN;
    END IF;
    SELECT array_agg(inbox.new_entry(seq, greatest(visible_at, present), 0)),
           array_agg(seq) FILTER (WHERE supersede AND key IS NOT NULL)
    INTO entries, superseding
    FROM (SELECT unnest(seqs) AS seq, unnest(b.faults) AS fault) given,
         LATERAL (SELECT visible_at, supersede, key FROM inbox.message
                  WHERE seq = given.seq OFFSET 0) m
    WHERE fault IS NULL;
    PERFORM inbox.enqueue_new(p_inbox, entries, superseding, b.tenants, b.keys);
END $$;

-- Store a batch that the caller has checked. `seqs` has the form that inbox.insert_new returns.
-- `expect_new` says that the ids are likely to be new. The caller must wake the workers.
CREATE FUNCTION inbox.store(p_inbox text, b inbox.batch, expect_new boolean,
                            OUT accepted_at timestamptz, OUT seqs bigint[])
LANGUAGE plpgsql AS $$
DECLARE
    inserted record := inbox.insert_batch(p_inbox, b, expect_new);
    fresh bigint[];
    invalid integer := 0;
    repeats jsonb := '{}';
BEGIN
    accepted_at := inserted.accepted_at;
    seqs := inserted.seqs;
    PERFORM inbox.create_inbox(p_inbox); -- only now, so its row is not locked while ids are awaited
    fresh := seqs;
    IF 0 >= ANY (seqs) THEN
        fresh := ARRAY(SELECT seq FROM unnest(seqs) seq WHERE seq > 0);
        repeats := inbox.count_repeats(seqs);
    END IF;

    IF NOT inbox.is_plain(b) THEN
        PERFORM inbox.admit(p_inbox, b, seqs, accepted_at);
        invalid := (SELECT count(fault) FROM unnest(seqs, b.faults) u (seq, fault) WHERE seq > 0);
    ELSIF fresh <> '{}' THEN
        INSERT INTO inbox.ticket (first_seq, due_at, ready, weight, size, priority, inbox, tenant,
                                  seqs)
        SELECT fresh[1], accepted_at, accepted_at <= inbox.ready_until(p_inbox, accepted_at),
               pg_column_size(b.payloads) + coalesce(pg_column_size(b.headers), 0),
               cardinality(fresh), 0, p_inbox, coalesce(b.tenants[1], ''),
               CASE WHEN fresh[cardinality(fresh)] - fresh[1] < cardinality(fresh)
                    THEN int8multirange(int8range(fresh[1], fresh[1] + cardinality(fresh)))
                    ELSE (SELECT range_agg(inbox.one(seq)) FROM unnest(fresh) seq) END;
    END IF;
    IF inbox.has_expiry(b) THEN
        PERFORM inbox.watch_expiries(p_inbox, b, seqs, accepted_at);
    END IF;
    PERFORM inbox.count(p_inbox, repeats || jsonb_build_object(
        'accepted', nullif(cardinality(fresh) - invalid, 0),
        'quarantined', nullif(invalid, 0)));
END $$;
