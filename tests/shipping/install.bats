#!/usr/bin/env bats
# bats file_tags=heavy
# The tarball, `make install` and the Debian package. Nothing is installed outside the test's folder.

load ../helpers/common

# A clone, in `checkout`, of a repository that holds what the tarball does.
clone_release() {
    make -s -C "$ROOT" dist DIST="$TEST_DIR/dist"
    tar -xzf dist/inbox-*.tar.gz --one-top-level=origin --strip-components=1
    git -C origin init -q
    git -C origin add -A
    git -C origin -c user.name=test -c user.email=test@localhost commit -qm release
    git clone -q "file://$TEST_DIR/origin" checkout
}

make_checkout() {
    env -u BIN -u BUILD -u CC -u CFLAGS make -s -j2 -C checkout "$@"
}

# post_between_inboxes BINDIR COMMAND...: both ways of inbox-http, with the tools run by COMMAND.
post_between_inboxes() {
    local address
    address=127.0.0.1:$(free_port)
    start receiver "${@:2}" "$1/inbox-ingest" -i in --from "webhook://$address/?verify=none" \
        --limit 1
    wait_until is_listening "${address#*:}"
    "${@:2}" "$1/inbox-ingest" -i out <<<'{"id":"a","payload":17}'
    "${@:2}" "$1/inbox-process" -i out --drain --to "http://$address/"
    finish receiver
    prints 17 "${@:2}" "$1/inbox-process" -i in --drain -- jq .payload
}

# run_end_to_end BINDIR RUNNER: from RabbitMQ through a private database to a handler, with no PATH.
run_end_to_end() {
    local home=$TEST_DIR/home-$2
    local run=("$2" env -i HOME="$home" INBOX_DB=local)
    mkdir -m 777 "$home"
    ln -sfn "$home/.local/state" .state
    queue_declare orders
    printf '{"id":"%s"}\n' a b a | queue_publish orders
    "${run[@]}" "$1/inbox-ingest" --from "$AMQP_URL?queue=orders" --limit 3
    prints $'a\nb' "${run[@]}" "$1/inbox-process" --drain -- jq -r .payload.id
    post_between_inboxes "$1" "${run[@]}"
    "${run[@]}" "$1/inbox-db" stop
    prints 0 queue_count orders
}

assert_works_without_checkout() {
    rm -rf checkout origin
    use_rabbitmq
    run_end_to_end "$1" env
    run_end_to_end "$1" unprivileged
}

assert_hardened() {
    run -0 readelf --dynamic --dyn-syms --program-headers --wide "$1"
    assert_output --regexp 'FLAGS_1.* NOW .*PIE'
    assert_output --partial GNU_RELRO
    assert_output --partial __stack_chk_fail
    assert_output --partial printf_chk
}

# The version of the changelog's first entry.
latest_release() {
    grep -m 1 -oP '^## \K.*' "$ROOT/share/CHANGELOG.md"
}

# assert_is_release PREFIX [SUFFIX]: the version, the changelog, and each page, named with SUFFIX.
assert_is_release() {
    local tool page
    for tool in "$1"/bin/*; do
        assert prints "${tool##*/} $(latest_release)" "$tool" --version
    done
    assert cmp "$ROOT/share/CHANGELOG.md" "$1/share/inbox/CHANGELOG.md"
    for page in "$ROOT"/man/*; do
        assert [ -s "$1/share/man/man${page##*.}/${page##*/}${2-}" ]
    done
}

@test "tools installed from a clone run the main job, for root and for others" {
    clone_release
    make_checkout install PREFIX="$TEST_DIR/my prefix"
    prints "" git -C checkout status --porcelain
    assert [ -s "dist/inbox-$(latest_release).tar.gz" ]
    assert_is_release "$TEST_DIR/my prefix"
    assert_hardened "my prefix/bin/inbox-process"
    assert grep -qF "$TEST_DIR/my prefix/share/inbox/examples" "my prefix/share/man/man7/inbox-recipes.7"

    make_checkout VERSION=9.9.9 bin/inbox-stat
    assert prints 'inbox-stat 9.9.9' checkout/bin/inbox-stat --version
    assert_works_without_checkout "$TEST_DIR/my prefix/bin"
}

@test "install honours DESTDIR, CC, CFLAGS and LDFLAGS, and uninstall removes all of it" {
    clone_release
    make_checkout install DESTDIR="$TEST_DIR/stage" CC=clang CFLAGS='-O0 -frecord-command-line' \
        LDFLAGS=-Wl,--build-id=0xfeedface
    run -0 readelf --notes --string-dump .GCC.command.line stage/usr/local/bin/inbox-ingest
    assert_output --regexp 'clang.* -O0'
    assert_output --partial feedface
    for file in man/man1/inbox-process.1 man/man5/inbox-envelope.5 man/man7/inbox.7 \
        bash-completion/completions/inbox-dlq zsh/site-functions/_inbox \
        fish/vendor_completions.d/inbox-dlq.fish inbox/service/crontab man/man1/inbox-http.1 \
        bash-completion/completions/inbox-http inbox/service/hooks.ingest.env \
        man/man1/inbox-wait.1 bash-completion/completions/inbox-wait; do
        assert [ -s "stage/usr/local/share/$file" ]
    done
    make_checkout uninstall DESTDIR="$TEST_DIR/stage"
    prints "" find stage ! -type d
}

@test "the Debian package passes lintian, and its tools run the main job" {
    clone_release
    make_checkout deb DIST="$TEST_DIR/dist"
    lintian --allow-root --fail-on error dist/inbox_*.deb
    dpkg-deb --extract dist/inbox_*.deb root
    assert_equal "$(ls root/usr/bin)" "$(basename -s .c checkout/bin/*.c | sort)"
    assert prints "$(latest_release)" dpkg-deb --field dist/inbox_*.deb Version
    assert_regex "$(zcat root/usr/share/doc/inbox/changelog.gz)" "^inbox \($(latest_release)\) "
    assert_is_release "$TEST_DIR/root/usr" .gz
    assert_hardened root/usr/bin/inbox-process
    assert_works_without_checkout "$TEST_DIR/root/usr/bin"
}
