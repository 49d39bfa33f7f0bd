#!/usr/bin/env bats
# A handler, hook, middleware, transport or statement that cannot be run is no message's fault.
# bats file_tags=slow
# shellcheck disable=SC2016

load helpers

# Any failure that counted would make a dead letter.
serve_strictly() {
    serve worker --max-attempts 1 --log-format json "$@"
    put_one first "${MEMBERS-}"
    wait_until prints "done" field first .state
}

use_bin() {
    PATH=$TEST_DIR/bin:$PATH
}

enter_anew() {
    enter "single $((++inboxes))"
}

notes() {
    grep -c "\"$1\"" worker.err
}

# survives BREAK MEND: messages that come between these two commands are handled afterwards.
survives() {
    eval "$1"
    put 3 "${MEMBERS-}"
    wait_until prints 1 notes handler_unavailable
    eval "$2"
    wait_until prints done=4 depths
    stop worker
    assert_equal "$status $(counter failed) $(notes handler_unavailable)" "0 0 1"
    assert_equal "$(notes handler_recovered)" 1
}

# A handler that starts afresh for each message or batch, in any way to run.
serve_handler() {
    script handler 'exec each'
    [[ $INBOX_NAME != stream* ]] || set -- --recycle 1 "$@"
    serve_strictly "$@" -- ./handler
}

@test "a service waits for a handler that is missing" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        serve_handler
        survives 'mv handler away' 'mv away handler'
    done
}

@test "a service waits for a handler that is not executable, empty, no program, or being written" {
    for fault in 'chmod -x handler' ': >handler' 'printf "\177ELF\0\0" >handler' 'exec 7>>handler'; do
        enter_anew
        serve_handler
        survives "$fault" 'exec 7>&-; script mended "exec each"; mv mended handler'
    done
}

@test "a service waits for the interpreter that env looks for" {
    use_bin
    for way in single stream 'single wrapped' 'single hook'; do
        enter "$way"
        script bin/language 'exec each'
        script bin/quiet true
        printf '#!/usr/bin/env language\n' >handler
        printf '#!/usr/bin/env -S quiet -x\n' >hook
        chmod +x handler hook
        case $way in
        stream) serve_strictly --recycle 1 -- ./handler ;;
        *wrapped) serve_strictly --use nice -- ./handler ;;
        *hook) serve_strictly --before ./hook -- each ;;
        *) serve_strictly -- ./handler ;;
        esac
        survives 'mv bin away' 'mv away bin'
    done
}

@test "a missing interpreter of env is exit 78 at the start, unless middleware supplies it" {
    script bin/language true
    printf '#!/usr/bin/env language\n' >handler
    chmod +x handler
    put 1
    run -78 timeout 60 inbox-process -- ./handler
    assert_output --partial "its interpreter language is not on PATH"
    drain --use "env 'PATH=$TEST_DIR/bin:$PATH'" -- ./handler
    assert_equal "$(field m1 '[.state, .attempt]')" '["done",1]'
}

@test "a script with no #! line is run by sh" {
    echo 'echo plain' >handler
    chmod +x handler
    put 1
    run -0 drain -- ./handler
    assert_output plain
}

@test "a service waits for a hook or for middleware" {
    for option in --before --after --use; do
        enter "single $option"
        script extra 'exec "$@"'
        serve_handler "$option" ./extra
        survives 'mv extra away' 'mv away extra'
    done
}

@test "a service waits for a handler that its middleware cannot run" {
    for fault in 'chmod -x handler' 'exec 7>>handler'; do
        enter_anew
        serve_handler --use nice
        survives "$fault" 'exec 7>&-; chmod +x handler'
    done
}

@test "a handler that goes away ends a run that ends by itself with 78" {
    for ending in --drain --limit=3 --max-time=1h; do
        enter "single $ending"
        script handler 'mv handler away'
        put 3
        run -78 inbox-process "$ending" --max-attempts 1 --use nice -- ./handler
        assert_equal "$(fates)" "m1:done m2:ready m3:ready"
    done
}

@test "under --handlers a lost exec bit makes no dead letter, and other types go on" {
    for way in single batch; do
        enter "$way"
        script dir/good true
        script dir/bad true
        chmod -x dir/bad
        put 50 '"type":"bad"'
        MEMBERS='"type":"good"' serve_strictly --handlers dir
        assert_regex "$(field m1 '.errors[0].error')" 'bad: it is not executable'
        chmod +x dir/bad
        wait_until prints done=51 depths
        assert_equal "$(notes handler_unavailable) $(counter failed) $(field m1 .attempt)" "1 0 1"
    done
}

@test "under --handlers a run that ends by itself handles the other types, then exits 78" {
    script dir/good true
    script dir/bad true
    chmod -x dir/bad
    put_one a '"type":"bad"'
    put_one b '"type":"good"'
    run -78 drain --handlers dir --max-attempts 1 --lease-size 1
    assert_equal "$(fates)" "a:ready b:done"
    chmod +x dir/bad
    drain --handlers dir
    assert_equal "$(depths)" done=2
}

@test "under --handlers a service waits out a deploy of one file, or of the folder" {
    MEMBERS='"type":"t","version":2'
    for fault in 'rm dir/t@2' 'rm -r dir' 'rm -r dir; mkdir dir'; do
        enter_anew
        script dir/t 'touch misrouted'
        script dir/t@2 true
        serve_strictly --handlers dir
        survives "$fault" 'script new/t@2 true; mv -T new dir || mv new/t@2 dir'
        assert [ ! -e misrouted ]
    done
}

@test "a service waits for a transport that exits 78, 64 or 69 after it has begun" {
    use_bin
    for code in 78 64 69; do
        enter "single $code"
        script bin/inbox-fake "[[ ! -e refused ]] || exit $code; exec each"
        serve_strictly --recycle 1 --to fake://broker
        survives 'touch refused' 'rm refused'
    done
}

@test "a transport's exit 78 ends a service at its start, but not one that was idle first" {
    use_bin
    script bin/inbox-fake 'exit 78'
    serve worker --log-format json --to fake://broker
    wait_until has_counted passes
    put 1
    wait_until prints 1 notes handler_unavailable
    stop worker
    assert_equal "$status" 0
    run -78 timeout 60 inbox-process --to fake://broker
}

@test "a service waits for the table of its statement, or of the procedure that it calls" {
    sql 'CREATE TABLE effect (envelope json);
         CREATE PROCEDURE apply(e json) LANGUAGE plpgsql
         AS $$ BEGIN INSERT INTO effect VALUES (e); END $$'
    for statement in 'INSERT INTO effect VALUES ($1)' 'CALL apply($1)'; do
        enter_anew
        serve_strictly --sql "$statement"
        survives "sql 'ALTER TABLE effect RENAME TO away'" "sql 'ALTER TABLE away RENAME TO effect'"
    done
    sql_is 8 'SELECT count(*) FROM effect'
}

@test "it also waits for a grant or a column, but a row that a policy refuses fails" {
    sql 'CREATE TABLE effect (envelope json);
         CREATE PROCEDURE apply(e json) LANGUAGE plpgsql
         AS $$ BEGIN INSERT INTO effect (envelope) VALUES (e); END $$'
    enter_anew
    serve_strictly --sql 'CALL apply($1)'
    survives "sql 'REVOKE INSERT ON effect FROM tester'" "sql 'GRANT INSERT ON effect TO tester'"
    enter_anew
    serve_strictly --sql 'CALL apply($1)'
    survives "sql 'ALTER TABLE effect RENAME envelope TO away'" \
        "sql 'ALTER TABLE effect RENAME away TO envelope'"

    enter_anew
    sql "ALTER TABLE effect ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         CREATE POLICY choosy ON effect WITH CHECK (envelope ->> 'id' <> 'm1')"
    put 2
    drain --max-attempts 1 --sql 'CALL apply($1)' 2>/dev/null
    assert_equal "$(fates)" "m1:attempts m2:done"
}

@test "a service waits out a database that refuses it, and a one-off run does not" {
    serve_strictly -- true
    super_sql "ALTER FUNCTION inbox.lease_due RENAME TO lease_away"
    put 3
    wait_until grep -q database_unavailable worker.err
    run -78 drain -- true
    super_sql "ALTER FUNCTION inbox.lease_away RENAME TO lease_due"
    wait_until prints done=4 depths
    stop worker
    assert_equal "$status" 0
}

@test "a service starts a broker's transport again if that exits 78 with no message in hand" {
    cat >inbox-fickle <<-'END'
		#!/bin/sh
		[ ! -e refused ] || exec jq -c --unbuffered '{seq}' >&3
		head -n 1 | jq -c '{seq, outcome: "snooze", after: "200ms", error: "away"}' >&3
		touch refused
		exit 78
	END
    chmod +x inbox-fickle
    put 1
    PATH=$PWD:$PATH serve worker --to fickle://broker
    wait_until -t 20 prints m1:done fates
    stop worker
    assert_equal "$status" 0
}
