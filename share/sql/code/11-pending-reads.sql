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
