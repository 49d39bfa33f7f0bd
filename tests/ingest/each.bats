#!/usr/bin/env bats
# --each, for files and for sources.

load ingest

# delivery ID FIRST LAST: an envelope whose payload has the events eFIRST to eLAST.
delivery() {
    echo "{\"id\":\"$1\",\"payload\":{\"events\":[$(seq -s , -f '{"id":"e%.0f"}' "$2" "$3")]}}"
}

answers() {
    jq -r '"\(.id):\(.outcome)"' receipts | xargs
}

@test "each element is one input, with its tokens unchanged, however the path is spelt" {
    local array='[1.10, {"b":1e400, "a":"\u00e9"},null,[ ],"{\"x\":1}"]'
    gives_them() {
        inbox-ingest --raw --missing-id random --dry-run --each "$1" <<<"$2" |
            sed 's/.*"payload"://; s/}$//' | paste -sd '|' >got
        assert_equal "$(<got)" '1.10|{"b":1e400, "a":"\u00e9"}|null|[ ]|"{\"x\":1}"'
    }
    gives_them . "$array"
    gives_them '.[]' "$array"
    gives_them .a.b "{\"a\":{\"b\":$array}}"
    gives_them '.a[]' "{\"a\":$array}"
    gives_them /0 "[$array]"
    gives_them .Message "$(jq -Rc '{Message: .}' <<<"$array")"
    run -64 inbox-ingest --each '.a[].b' </dev/null
    assert_output --partial -- "--each: '.a[].b' is not a path"
}

@test "the other paths start at the element, and a bad one is quarantined alone, with its line" {
    jq -n '{events: [{id: "a", t: "x"}, {t: "y"}, {id: "a", t: "x"}, {id: "b"}]}' >in
    run -65 --separate-stderr inbox-ingest --raw --each .events --id-from .id --type-from .t --print receipts in
    assert prints "accepted quarantined duplicate accepted" outcomes <<<"$output"
    assert_equal "$(stored 'id, type' | xargs)" "a|x b|"
    assert prints 'in:7: no id at .id|y' letters "error, body::json->>'t'"
}

@test "elements are read in the run's format" {
    local event='{"specversion":"1.0","source":"/s","id":"1","type":"t","data":7}'
    inbox-ingest --each .all <<<'{"id":{},"all":[{"id":"a","key":"k","payload":1}]}'
    inbox-ingest --each .all --format cloudevents <<<"{\"all\":[$event]}"
    echo "{\"id\":\"d\",\"payload\":{\"all\":[${event/\"1\"/\"2\"}]}}" >in
    inbox-ingest --each .all --format cloudevents -- replay in
    assert prints $'a|k|1\n/s 1||7\n/s 2||7' stored 'id, key, body'
}

@test "the elements of a message's payload get its members, and its id with their position" {
    echo '{"id":"d 1","type":"t","tenant":"x","key":"k","headers":{"h":1},"payload":{"n":[7,7]}}' >in
    inbox-ingest --each .n in in
    run -0 inbox-ingest --each .n -- replay in
    assert prints "d 1:duplicate" answers
    run -0 stored 'id, type, tenant, key, headers, body'
    assert_output $'d\\ 1 0|t|x|k|{"h":1}|7\nd\\ 1 1|t|x|k|{"h":1}|7'
}

@test "an input with no array is quarantined whole, and an empty array is no input" {
    printf '%s\n' '{"events":[]}' '{"other":[1]}' '{"events":null}' '{"events":{"a":1}}' '{"events":[1' >in
    run -65 inbox-ingest --raw --each .events --missing-id hash in
    assert_equal "$(letters body)" "$(tail -n 4 in)"
    assert_equal "$(letters error | grep -c 'no array at .events')" 3
    inbox-dlq list --error in:2: | inbox-ingest --each .other --missing-id hash
    assert prints 1 stored body
    run -65 inbox-ingest --each . --dry-run <<<'[] {"a":1}'
    assert_line --partial "no array at .;"
    run -65 inbox-ingest --raw --each .events --dry-run <<<'[{"events":[1]}]'
    assert_output --regexp "is itself an array.* use --each \."
    run -0 inbox-ingest --raw --each .events --print receipts <<<'{"events":[ ]}'
    assert_output ""
}

@test "a wrong path stops a run over files early, and leaves no letters" {
    run -78 inbox-ingest --each .evnets <(envelopes 1 200)
    assert_output --partial "check --each"
    run -78 inbox-ingest --each .events --id-from .di <(delivery d 1 200)
    assert_output --partial "starts at each element"
    assert holds 0
}

@test "a file's top-level array may be longer than --max-bytes, and others may not" {
    inbox-ingest --raw --each . --id-from . --max-bytes 10 <<<"[$(seq -s , 3000)]"
    assert holds 3000
    run -65 inbox-ingest --raw --each .a --id-from . --max-bytes 10 <<<'{"a":[-1,-2,-3]}'
    assert holds 3000
}

@test "an array that is cut short gives no half element, and does not swallow the next array" {
    run -65 inbox-ingest --raw --each . --id-from . <(printf '[1,2\n[3,4]\n[5,67')
    assert_equal "$(grep -c 'never closed' <<<"$output")" 2
    assert_equal "$(stored | xargs)" "1 2 3 4 5"
    assert prints 67 letters body
}

@test "many elements with large headers pass in batches, in bounded memory" {
    echo "{\"id\":\"d\",\"headers\":{\"h\":\"$(repeated 100000 x)\"},\"payload\":[$(seq -s , 4000)]}" >in
    assert_equal "$(with_memory_limit 300 inbox-ingest --each . --dry-run in | wc -l)" 4000
    delivery d 1 250 | inbox-ingest --each .events --batch-size 100
    assert prints "100 100 50" batch_sizes
}

@test "--limit counts elements, and divides a file's array but no delivery" {
    { delivery a 1 3 && delivery b 4 6 && delivery c 7 9; } >in
    inbox-ingest -i file --each .events --limit 4 in
    assert holds 4
    inbox-ingest --each .events --limit 4 -- replay in stay
    assert holds 10
    assert prints "a:accepted b:accepted" answers
    sed '1i{"event":"group","count":3}' in >group
    inbox-ingest -i group --each .events --limit 1 -- replay group stay
    assert holds 19
}

@test "a source gets one receipt for each line, and stdout one for each element" {
    {
        delivery new 1 3 && delivery empty 1 0 && delivery known 2 3 && delivery mixed 3 4
        echo '{"id":"bad","payload":{"events":[{},{"id":"e5"}]}}'
        echo '{"id":"other","payload":{"events":[{"id":"e1","n":2}]}}'
        echo '{"id":"none","payload":{}}'
    } >in
    run -65 --separate-stderr inbox-ingest --each .events --id-from .id --batch-size 2 --print receipts -- replay in
    assert_equal "$(answers)" "new:accepted empty:accepted known:duplicate mixed:accepted \
bad:quarantined other:duplicate none:quarantined"
    assert_equal "$(jq -r 'select(.conflict).id' receipts)" other
    assert_equal "$(jq -r .id <<<"$output" | paste -sd ,)" "e1,e2,e3,e2,e3,e3,e4,bad 0,e5,e1,none"
}

@test "a delivery has no receipt until its last element is stored" {
    install_schema
    delivery d 1 5 >in
    start holder psql "$INBOX_DB" -c BEGIN -c "SELECT inbox.accept('default', '{\"id\":\"e5\",\"payload\":0}')" \
        -c 'SELECT pg_sleep(200)'
    wait_until grep -q accepted holder.out
    start ingest inbox-ingest --each .events --id-from .id --batch-size 2 -- replay in
    wait_until holds 4
    wait_until commit_is_blocked
    assert_equal "$(<receipts)" ""
    stop holder INT
    wait_until prints d:accepted answers
    assert holds 5
}

@test "a source's letters are ingested again as the notes say, whole or as elements" {
    echo '{"id":"d","type":"t","payload":{"events":[{"n":1},{"n":2}]}}' >in
    run -65 inbox-ingest --each .evnets -- replay in
    follow_note <<<"${output//--each PATH/--each .events}"
    run -65 inbox-ingest -i other --each .events --id-from .id -- replay in
    follow_note <<<"${output//--id-from PATH/--id-from .n}"
    assert_equal "$(stored 'inbox, id, type' | paste -sd ,)" "default|d 0|t,default|d 1|t,other|1|t,other|2|t"
}

@test "a webhook's array of events is stored before the answer, and an empty one is answered too" {
    port=$(free_port)
    start ingest inbox-ingest --from "webhook://127.0.0.1:$port/in?verify=none" --each . --id-from .id
    post() {
        curl -sSf --retry 3 --max-time 60 --data-binary "$1" "http://127.0.0.1:$port/in"
    }
    wait_until is_listening "$port"
    post '[]'
    post '[{"id":"a"},{"id":"b"}]'
    post '[{"id":"b"},{"id":"c"}]'
    assert_equal "$(stored | xargs)" "a b c"
    assert prints "" letters id
}
