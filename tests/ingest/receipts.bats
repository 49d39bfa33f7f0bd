#!/usr/bin/env bats
# A receipt says where its input is: the inbox, the tenant and the seq.

load ingest

# seqs ENVELOPE...: of their receipts.
seqs() {
    printf '%s\n' "$@" | inbox-ingest --print receipts 2>>notes | jq .seq | xargs
}

@test "a receipt names its message as the listing does" {
    printf '{"id":"a",%s"payload":1}\n' '' '"tenant":"é \"x",' '"tenant":"",' |
        inbox-ingest -i 'my shop' --print receipts >printed
    assert_equal "$(head -n 1 printed)" '{"id":"a","outcome":"accepted","inbox":"my shop","seq":1}'
    place='with_entries(select(.key | IN("inbox", "tenant", "seq")))'
    assert_equal "$(jq -cS "$place" printed | sort -u)" \
        "$(inbox-stat -m -i 'my shop' | jq -cS "$place" | sort)"
}

@test "a duplicate has the seq of the message that stands" {
    assert prints "1 2 1" seqs '{"id":"a","payload":[1]}' '{"id":"b","payload":1}' '{"id":"a","payload":[1]}'
    assert prints "2 1" seqs '{"id":"b","payload":1}' '{"id":"a","payload":[ 1 ]}'
    inbox-process --drain -- true
    inbox-ctl prune --payloads 0
    assert prints 1 seqs '{"id":"a","payload":[1]}'
    inbox-ctl erase --id b
    assert prints 2 seqs '{"id":"b","payload":2}'
}

@test "a large batch that is half known has every seq right" {
    envelopes 1 200 | sed -n '1~2p' | inbox-ingest
    envelopes 1 200 | inbox-ingest --print receipts | jq -r '"\(.id)|\(.seq)"' | sort >printed
    assert_equal "$(<printed)" "$(stored 'id, seq' | sort)"
}

@test "a conflict has the seq of its letter each time, or of the message if it is dropped" {
    first=$(seqs '{"id":"a","payload":1}' '{"id":"a","payload":2}' '{"id":"a","payload":2}')
    letter=$(inbox-dlq list | jq .seq)
    assert_equal "$first" "1 $letter $letter"
    assert prints "$letter 1" seqs '{"id":"a","payload":2}' '{"id":"a","on_conflict":"drop","payload":3}'
    assert_equal "$(counter duplicate) $(counter conflict) $(counter conflict_dropped)" "4 4 1"
}

@test "a quarantined input has the seq of its letter, also when it comes again" {
    first=$(seqs '{"id":"a","payload":1}' '{"id":"b"}')
    assert_equal "$first" "1 $(letters seq)"
    inbox-dlq purge --reason invalid
    assert prints "$first" seqs '{"id":"a","payload":1}' '{"id":"b"}'
}

@test "a refused input has no seq" {
    run -65 inbox-ingest --max-bytes 10 --print receipts <<<'{"id":"a","payload":1}'
    assert_line '{"id":null,"outcome":"refused","inbox":"default"}'
}

@test "a message whose id is pruned while it is being stored is new, and no conflict" {
    envelopes 1 1 | inbox-ingest
    inbox-process --drain -- true
    sql <<-'END'
		CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS
		    'BEGIN DELETE FROM inbox.message WHERE seq = 1; RETURN NULL; END';
		CREATE TRIGGER forget AFTER INSERT ON inbox.message EXECUTE FUNCTION public.forget();
	END
    run -0 inbox-ingest --print receipts < <(envelopes 1 1)
    assert_output '{"id":"m1","outcome":"accepted","inbox":"default","seq":2}'
    assert prints m1 inbox-process --drain -- jq -r .id
}
