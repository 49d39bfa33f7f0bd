#!/usr/bin/env bats
# --format lines.

load ingest

texts() {
    inbox-ingest --format lines --missing-id hash --dry-run "$@" | jq -c .payload_text | paste -sd ' '
}

@test "each line that is not blank is text as it stands, even if it looks like JSON or CSV" {
    printf '%b\n' 'a,b' 'c,d' '' ' \t' '  é\t' 17 '{"a":' '[' '"x' 'nul\0cr\rx' >in
    assert prints '"a,b" "c,d" "  é\t" "17" "{\"a\":" "[" "\"x" "nul\u0000cr\rx"' texts in
    inbox-ingest --format lines --missing-id random in
    assert sql_is "t|8" 'SELECT payload_kind, count(*) FROM inbox.message GROUP BY 1'
}

@test "a byte order mark, CRLF, blank lines and no last newline give the same messages" {
    printf 'one\ntwo \n' | inbox-ingest --format lines --missing-id hash
    printf '\xef\xbb\xbfone\r\n\r\n\xef\xbb\xbftwo ' |
        inbox-ingest --format lines --missing-id hash --print receipts >printed
    assert prints "duplicate duplicate" outcomes printed
    assert_equal "$(stored id | head -n 1)" "$(printf one | sha256sum | cut -d ' ' -f 1)"
}

@test "--id-from . makes a line its own id, and other paths see into a line of JSON" {
    printf '%s\n' a.pdf '"a.pdf"' null '{"k":"x"}' a.pdf |
        inbox-ingest --format lines --id-from . --key-from .k
    assert prints $'a.pdf|\n"a.pdf"|\nnull|\n{"k":"x"}|x' stored 'id, key'
}

@test "lines with no id are told how to get one, and their letters stay text" {
    run -65 inbox-ingest --format lines <<<$' 17\nb'
    assert_output --partial -- "--id-from . makes each line its own id"
    inbox-dlq list | inbox-ingest --missing-id hash
    assert prints $'t| 17\nt|b' stored 'payload_kind, body'
    run -78 inbox-ingest --format lines <(seq 200)
    assert holds 4
}

@test "a line that is not UTF-8 is quarantined with its bytes, once, and its neighbours are stored" {
    printf 'a\ncaf\xe9\nb\n' >in
    run -65 inbox-ingest --format lines --id-from . in in
    assert_line --partial "in:2: the line is not UTF-8"
    assert prints 'caf\351' letters body
    assert_equal "$(stored | xargs)" "a b"
}

@test "a file in UTF-16, compressed, or with CR alone is rejected whole, with the cure" {
    printf 'one\r\ntwo\r\n' | iconv -t UTF-16 >for-iconv
    printf 'one\ntwo\n' | gzip >for-zcat
    printf 'one\rtwo\r' >for-tr
    for cure in iconv zcat tr; do
        run -65 inbox-ingest --format lines --id-from . "for-$cure"
        assert_output --partial "pipe it through $cure"
    done
    assert holds 0
}

@test "a line past --max-bytes is refused, and its ending does not count" {
    printf '1234\r\n12345\n%s\nlast' "$(repeated 200000 x)" >in
    run -65 --separate-stderr inbox-ingest --format lines --id-from . --max-bytes 4 --print receipts in
    assert prints "accepted refused refused accepted" outcomes <<<"$output"
}

@test "half a line that is in the pipe when the run stops is quarantined, and not run" {
    install_schema
    start_fed inbox-ingest --format lines --id-from .
    printf 'rm /tmp/a\nrm /tmp' | feed
    wait_until holds 1
    stop ingest
    assert_equal "$status" 65
    assert prints "rm /tmp/a" stored
    assert_regex "$(letters 'body, error')" '^rm /tmp\|stdin:2: it may be cut short'
}

@test "a source cannot be read as lines" {
    run -64 inbox-ingest --format lines --id-from . -- ls
    assert_output --partial "pipe the lines in"
    INBOX_FROM=amqp://localhost run -64 inbox-ingest --format lines --id-from . <<<a
    assert_output --partial "give - as the file to read stdin"
}
