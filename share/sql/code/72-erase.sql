-- Erasing: everything but a message's identity is deleted at once, whatever state the message is
-- in.

-- Record withdrawn messages (see 70-withdraw.sql) as erased, wipe them, and let the next message of
-- each key run.
CREATE FUNCTION inbox.record_erased(p_inbox text, gone inbox.entry[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    taken bigint[] := ARRAY(SELECT seq FROM unnest(gone));
BEGIN
    PERFORM inbox.record_removed(p_inbox, gone, 'erased', true);
    PERFORM inbox.advance_keys(p_inbox, taken);
    PERFORM inbox.wipe(taken, false);
    DELETE FROM inbox.erasing WHERE seq = ANY (taken);
END $$;

-- Erase messages, and return how many of them exist. The caller must then call inbox.finish_erasing
-- until that returns 0.
CREATE FUNCTION inbox.erase(p_inbox text, p_seqs bigint[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    locked inbox.key_list := inbox.lock_keys_of(p_inbox, p_seqs);
    wanted int8multirange := inbox.set_of(p_seqs);
    keyless int8multirange := inbox.set_of(ARRAY(
        SELECT seq FROM inbox.message WHERE seq = ANY (p_seqs) AND key IS NULL));
    gone inbox.entry[];
    taken bigint[];
    missed bigint[];
BEGIN
    WITH unburied AS (DELETE FROM inbox.dead WHERE seq = ANY (p_seqs) RETURNING seq, attempt)
    SELECT array_agg(inbox.new_entry(o_seq, NULL, o_attempt)), coalesce(array_agg(o_seq), '{}')
    INTO gone, taken
    FROM (SELECT o_seq, o_attempt FROM inbox.withdraw_waiting(wanted)
          UNION ALL SELECT * FROM inbox.withdraw_leased(keyless)
          UNION ALL SELECT * FROM inbox.withdraw_finished(p_inbox, wanted)
          UNION ALL SELECT * FROM unburied) everywhere;
    PERFORM inbox.record_erased(p_inbox, gone);
    PERFORM inbox.delete_idle_keys(p_inbox, locked);

    missed := ARRAY(SELECT seq FROM inbox.message
                    WHERE seq = ANY (ARRAY(SELECT inbox.members(wanted - inbox.set_of(taken)))));
    PERFORM inbox.wipe(missed, true);
    DELETE FROM inbox.erasing WHERE seq = ANY (p_seqs) AND seq <> ALL (missed);
    INSERT INTO inbox.erasing (seq, inbox) SELECT unnest(missed), p_inbox ON CONFLICT DO NOTHING;
    RETURN cardinality(taken) + cardinality(missed);
END $$;

-- Go on with what inbox.erase could not finish. Returns how many messages are still left.
CREATE FUNCTION inbox.finish_erasing(p_inbox text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    freed bigint[] := ARRAY(
        SELECT seq FROM inbox.erasing e
        WHERE inbox = p_inbox AND NOT EXISTS (
            SELECT FROM inbox.lease, inbox.message m
            WHERE seqs @> e.seq AND m.seq = e.seq AND m.key IS NOT NULL)
        LIMIT 1000);
BEGIN
    IF freed <> '{}' THEN
        PERFORM inbox.erase(p_inbox, freed);
    END IF;
    RETURN (SELECT count(*) FROM inbox.erasing WHERE inbox = p_inbox);
END $$;
