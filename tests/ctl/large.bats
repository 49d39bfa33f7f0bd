#!/usr/bin/env bats
# bats file_tags=heavy
# Pruning half a million messages while more arrive. Its work is counted, not timed.

load ../helpers/common
load ../helpers/operator

OLD=500000

# Note how many messages each transaction prunes. The hundredth stays open while `gate` is shut.
watch_steps() {
    sql <<-'SQL'
		CREATE TABLE step (xid bigint, size bigint);
		CREATE TABLE gate AS SELECT true AS shut;
		CREATE FUNCTION note_step() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		    INSERT INTO public.step SELECT txid_current(), count(*) FROM pruned;
		    WHILE (SELECT count(*) FROM public.step) = 100 AND (TABLE public.gate) LOOP
		        PERFORM pg_sleep(0.05);
		    END LOOP;
		    RETURN NULL;
		END $$;
		CREATE TRIGGER stripping AFTER UPDATE ON inbox.message REFERENCING OLD TABLE AS pruned
		    EXECUTE FUNCTION note_step();
		CREATE TRIGGER deleting AFTER DELETE ON inbox.message REFERENCING OLD TABLE AS pruned
		    EXECUTE FUNCTION note_step();
	SQL
}

# feed PREFIX: new messages, noted in `fed`, until there is a file `enough`.
feed() {
    local round=0
    until [[ -e enough ]]; do
        round=$((round + 1))
        seq -f "{\"id\":\"$1-$round-%g\",\"payload\":1}" 100 | tee -a fed
        sleep 0.05
    done | inbox-ingest
}

# Of the messages and the record of what is finished.
rows_fetched() {
    statistic "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables
               WHERE relname IN ('message', 'finished')"
}

# prune_during_ingest OPTION
prune_during_ingest() {
    local before after
    before=$(rows_fetched)
    sql "TRUNCATE step; UPDATE gate SET shut = true"
    rm -f enough
    start feed feed "$1"
    start prune inbox-ctl prune "$1" 7d
    wait_until -t 120 sql_is 1 "SELECT count(*) FROM pg_stat_activity
                                WHERE datname = current_database() AND wait_event = 'PgSleep'"

    # With a step open, and all its locks held, a message still goes the whole way.
    put "urgent$1" '"priority":1'
    assert prints "urgent$1" ids inbox-process --limit 1 -- cat
    sql "UPDATE gate SET shut = false"

    finish prune 120
    assert_equal "$status" 0
    touch enough
    finish feed
    assert_equal "$status" 0
    assert sql_is "$OLD|2000" \
        "SELECT sum(size), max(size) FROM (SELECT sum(size) size FROM step GROUP BY xid) steps"
    after=$(rows_fetched)
    assert [ $((after - before)) -lt $((3 * OLD)) ]
}

@test "pruning 500,000 during ingest takes short transactions, and stalls nothing" {
    use_quiet_postgres
    put_many "$OLD"
    answer '{}'
    sql "UPDATE inbox.finished SET done_at = done_at - interval '8 days'"
    watch_steps

    prune_during_ingest --payloads
    assert sql_is "$OLD" "SELECT count(*) FROM inbox.message WHERE payload IS NULL"
    prune_during_ingest --ids
    fed=$(wc -l <fed)
    assert prints "[2,$fed]" figure '[.done, .ready]'
    assert sql_is "$((fed + 2))|$((fed + 2))" "SELECT count(*), count(payload) FROM inbox.message"
}
