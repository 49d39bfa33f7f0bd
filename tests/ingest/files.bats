#!/usr/bin/env bats
# Files as people really bring them.

load ingest

setup() {
    common_setup
    cat >clean <<-'END'
		{"id":"é-1","type":"größe","payload":{"lines":[{"sku":"a]"},{"sku":"b\"}"}]}}
		{"id":2,"payload":[[],{}]}
		{"id":"3","payload":"日本"}
	END
}

# The input on stdin gives the messages of the clean file, and no word.
gives_the_same() {
    inbox-ingest -i variant --print accepted "$@" >actual 2>&1
    inbox-ingest -i clean --print accepted clean >expected
    assert has_lines 3 expected
    assert_equal "$(jq -c '[.id, .type, .payload]' actual)" \
        "$(jq -c '[.id, .type, .payload]' expected)"
}

# is_rejected_whole WORDS: the input on stdin gets one message, and nothing is stored.
is_rejected_whole() {
    cat >in
    run -65 inbox-ingest in
    assert_equal "${#lines[@]}" 1
    assert_output --regexp "in is $1"
    assert holds 0
}

@test "a byte order mark and CRLF change nothing" {
    sed 's/^/\xef\xbb\xbf/; s/$/\r/' clean | gives_the_same
}

@test "blank lines, indentation and no final newline change nothing" {
    printf %s "$(sed 's/^/\n \t\n  /' clean)" | gives_the_same
}

@test "pretty-printed values are read" {
    jq . clean | gives_the_same
}

@test "several values on a line are read" {
    tr -d '\n' <clean | gives_the_same
}

@test "an array of envelopes is read, pretty" {
    jq -s . clean | sed 's/$/\r/' | gives_the_same
}

@test "an array of envelopes is read element by element, however long it is" {
    jq -sc . clean | gives_the_same --max-bytes 90
}

@test "an array under --raw that has no id names the way to split it" {
    run -65 inbox-ingest --raw --id-from .id <(jq -s . clean)
    assert_output --partial "use --each ."
}

@test "an empty file and an empty array are no input" {
    run -0 inbox-ingest --print receipts /dev/null - <<<'[ ]'
    assert_output ""
}

@test "only the line breaks of a pretty payload become spaces" {
    printf '{\r\n  "a": "b\\nc",\r\n\t"d": 1.0\n}\n' | inbox-ingest --raw --missing-id hash
    assert prints $'{   "a": "b\\nc", \t"d": 1.0 }' stored body
}

@test "text beyond ASCII survives the C locale, in options and file names too" {
    cp clean über.json
    LC_ALL=C inbox-ingest -i bücher --tenant köln über.json
    assert_equal "$(stored 'inbox, tenant, id, type' | head -n 1)" "bücher|köln|é-1|größe"
}

@test "a time may have any offset, and a space for its T" {
    printf '{"id":"%s","visible_at":"%s","payload":0}\n' a 2040-01-01T12:00:00Z \
        b '2040-01-01 17:30:00+05:30' c 2040-01-01t04:00:00.000-08:00 | inbox-ingest
    assert sql_is 3 "SELECT count(*) FROM inbox.message WHERE visible_at = '2040-01-01 12:00Z'"
}

@test "a priority may be written as 2.0 or as a string" {
    printf '{"id":"%s","priority":%s,"payload":0}\n' a 2.0 b '"-2"' | inbox-ingest
    assert prints $'2\n-2' stored priority
}

@test "a file of times with no zone gets one message with the cure" {
    seq -f '{"id":%g,"visible_at":"2040-01-01 12:00:00","payload":0}' 5000 >in
    run -78 inbox-ingest in
    assert_equal "${#lines[@]}" 1
    assert_output --partial "no zone (add Z or an offset"
    assert holds 0
}

@test "a gzip file gets one message with the cure" {
    gzip <clean | is_rejected_whole "compressed with gzip.*zcat"
}

@test "a UTF-16 file gets one message with the cure, with or without its mark" {
    iconv -f UTF-8 -t UTF-16 clean | is_rejected_whole "UTF-16.*iconv -f UTF-16 "
    iconv -f UTF-8 -t UTF-16BE clean | is_rejected_whole "UTF-16.*iconv -f UTF-16BE "
}

@test "a zip file gets one message with the cure" {
    python3 -m zipfile -c clean.zip clean
    is_rejected_whole "a zip archive.*unzip" <clean.zip
}

@test "a CSV file gets one message with the cure" {
    printf '%s\n' id,payload '1,"{""a"":1}"' | is_rejected_whole CSV
    printf '%s\r\n' Orders '"id";"total"' '1;19,99' | is_rejected_whole CSV
}

@test "the files beside one that is no JSON are stored" {
    gzip <clean >packed
    run -65 inbox-ingest packed clean
    assert holds 3
}

@test "a file that begins in mid-line or with remarks is not taken for CSV" {
    { printf '%s\n' '# orders, of May' '# by id, rising' && cat clean; } >remarks
    run -65 inbox-ingest -i remarks remarks
    run -65 inbox-ingest -i headless <(tail -c +5 clean)
    assert_equal "$(stored inbox | uniq -c | xargs)" "3 remarks 2 headless"
}

@test "a line cut short at any byte costs its neighbours nothing" {
    line='{"id":"cut","payload":{"a":[1,{"b":"c\"d"}],"e":null}}'
    for ((length = 1; length < ${#line}; length++)); do
        echo "${line:0:length}"
        envelopes "$length" "$length"
    done >in
    run -65 inbox-ingest in
    assert_equal "$(stored)" "$(seq -f m%g $((${#line} - 1)))"
    assert_equal "$(letters "replace(body, '\\\\', '\\')")" "$(sed -n '1~2p' in)"
}

@test "a damaged pretty value is one dead letter" {
    for damage in 's/"größe"/"größe/' 's/"größe",/"größe"/' '/^    ]$/d'; do
        jq . clean | sed "$damage" >in
        run -65 --separate-stderr inbox-ingest -i "$damage" --print receipts in
        assert prints "quarantined accepted accepted" outcomes <<<"$output"
    done
}

@test "an array that is cut short is stored as far as it goes, and reported" {
    jq -sc . clean | head -c -2 >in
    run -65 inbox-ingest in
    assert_output --partial "in:1: this array is never closed"
    assert holds 3
}

@test "a value on an open pipe is stored without waiting for its newline" {
    start_fed inbox-ingest --print receipts
    printf '{"id":"a","payload":1}' | feed
    wait_until has_lines 1 ingest.out
}
