#!/usr/bin/env bats
# bats file_tags=heavy
# Logins by OAUTHBEARER and SCRAM, through tests/kafka/sasl-proxy.

export BROKER=kafka
load ../transport/common
load ../transport/renewal

# use_proxy LOGIN PARAMETERS: let BROKER_URL lead through the proxy, whose password is hunter2.
use_proxy() {
    local port
    port=$(free_port)
    [[ -e ca.pem ]] || make_certificates .
    start proxy "$ROOT/tests/kafka/sasl-proxy" "$port" hunter2
    wait_until is_listening "$port"
    BROKER_URL=${BROKER_URL/$KAFKA_ADDRESS/$1localhost:$port}
    BROKER_URL+="&partitions=0-2&ssl.ca.location=ca.pem&$2"
}

# use_token_command [PARAMETER]
# The command prints the file "output", or else fails. The proxy takes the lines of "tokens".
use_token_command() {
    cat >'print token' <<-'END'
		#!/bin/sh
		echo $$ >>runs
		[ ! -e hang ] || exec sleep 600
		cat "$1"
	END
    chmod +x 'print token'
    use_proxy '' "${1:+$1&}token_command='./print token' output"
}

# jwt SECONDS: a token that expires so much later.
jwt() {
    local claims="{\"sub\":\"??>>~~\",\"exp\":$((EPOCHSECONDS + $1))}"
    echo "hunter.$(printf %s "$claims" | basenc -w0 --base64url | tr -d =).signature"
}

@test "a token is replaced before it expires, and the next login uses the new one" {
    use_token_command debug=security
    put output "$(jwt 12)"
    expiry=$((EPOCHSECONDS + 12))
    cp output tokens
    start_both_ways
    wait_until both_say 1 'got credentials'
    put output '{"access_token":"hunter-new","expires_in":3600,"extensions":{"cluster":"c-1"}}'
    echo hunter-new >>tokens
    wait_until both_say 2 'got credentials'
    assert [ "$(stat -c %Y runs)" -le "$expiry" ]
    carries 1
    put tokens hunter-new
    carries 2
    grep -qx 'admitted hunter-new cluster=c-1' proxy.out
    refute grep refused proxy.out
    refute grep hunter worker.err ingest.err
}

@test "while the command fails or hangs the old token serves, and a stop ends the command" {
    use_token_command
    echo hunter >tokens
    echo '{"access_token":"hunter","expires_in":"8"}' >output
    start_both_ways
    wait_until both_say 1 'got credentials'
    rm output
    wait_until both_say 1 'print token failed (exit status 1): cat: output: No such file'
    carries 2
    touch hang
    publisher=$(pgrep -x -P "$(pid_of worker)" inbox-kafka)
    wait_until prints 2 pgrep -cx -P "$(source_of ingest),$publisher" sleep
    carries 3
    for name in worker ingest; do
        stop "$name"
        assert_equal "$status" 0
    done
    while read -r pid; do
        is_gone "$pid"
    done <runs
}

@test "a service waits for its first token, and replaces one that is refused" {
    use_token_command
    start_both_ways
    wait_until both_say 1 'no credentials from token_command.*trying again'
    echo hunter-old >tokens
    put output $'\357\273\277hunter-old\r'
    carries 1
    put output hunter-new
    put tokens hunter-new
    carries 2
}

@test "a member of a group logs in with a token too" {
    use_token_command
    echo hunter | tee tokens >output
    fill 3
    timeout 60 inbox-ingest --from "${BROKER_URL/&partitions=0-2/}" --limit 3
    prints 0 broker_backlog
}

@test "what is wrong with a token or its command is named, and the token is never shown" {
    use_token_command
    : >tokens
    while IFS='|' read -r text cause; do
        echo "$text" >output
        run -78 publish < <(envelopes 1)
        assert_output --partial "$cause"
        refute_output --partial hunter
    done <<-END
		hunter|invalid_token
		$(jwt -5)|already expired
		|neither a token nor
		null|neither a token nor
		{"error":"hunter"}|neither a token nor
		Bearer hunter|the token alone
		"hunter"|the token alone
		{"access_token":"hunter","expires_in":"soon"}|expires_in is not a number
		{"access_token":"hunter","extensions":{"auth":"hunter"}}|extensions must be
	END
    run -78 publish "${BROKER_URL/print token/absent} hunter" </dev/null
    assert_output --regexp 'token_command: cannot run ./absent: No such file or directory$'
    for url in "$BROKER_URL&sasl.mechanism=PLAIN" "$BROKER_URL&security.protocol=ssl" \
        "${BROKER_URL/localhost/me:hunter@localhost}"; do
        run -64 publish "$url" </dev/null
        assert_output --partial "remove the URL's other login"
    done
    url="${BROKER_URL%&*}&security.protocol=sasl_ssl&sasl.mechanism=OAUTHBEARER"
    run -64 publish "$url" </dev/null
    assert_output --partial 'add &token_command='
}

@test "when Kafka 4 refuses an old librdkafka's SCRAM, the error says that it is not the password" {
    use_proxy billing:hunter2@ sasl.mechanism=SCRAM-SHA-512
    fill 1
    touch kafka-4
    version=$(kcat -V | grep -oP 'librdkafka \K[\d.]+' | head -n 1)
    if printf '%s\n' 2.6.1 "$version" | sort -CV; then
        fill 1
        run -78 publish "${BROKER_URL/hunter2/hunter3}" < <(envelopes 1)
        refute_output --partial 2.6.1
    else
        run -78 publish < <(envelopes 1)
        assert_output --regexp "invalid credentials.*Kafka 4 refuses .* 2.6.1, and this is $version"
        run -78 ingest 1
        assert_output --partial 'before 2.6.1'
    fi
    for url in "${BROKER_URL/SHA-512/SHA-256}" "${BROKER_URL/SCRAM-SHA-512/PLAIN}"; do
        run -78 publish "${url/hunter2/hunter3}" < <(envelopes 1)
        refute_output --partial 'Kafka 4'
    done
}
