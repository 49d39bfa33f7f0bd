SELECT inbox.settle($1, $2, $3, $4, ARRAY(
    SELECT ROW(seq, step, attempt, charges, suspicion, cohort, delay_ms, frees_key = 1, reason,
               error, hold, hold_ms, most_hold_ms)::inbox.setback
    FROM unnest($7::bigint[], $8::text[], $9::bigint[], $10::bigint[], $11::bigint[],
                $12::bigint[], $13::bigint[], $14::bigint[], $15::bigint[], $16::bigint[],
                $17::text[], $18::text[], $19::text[])
         AS given (seq, step, attempt, charges, suspicion, cohort, delay_ms, frees_key, hold_ms,
                   most_hold_ms, reason, error, hold)),
    $5, $6, $20, $21, $22)
