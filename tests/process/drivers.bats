#!/usr/bin/env bats
# The types that inbox.accept takes, from SQL and from drivers, and who may call it.
# shellcheck disable=SC2016

load helpers

PAYLOAD='{"b":1.50,  "a":1e2,"a":"é\u00e9"}'
ENVELOPE='{"id":"a","payload":'$PAYLOAD'}'
AS_JSONB='{"a": "éé", "b": 1.50}'

setup() {
    common_setup
    inbox-ctl migrate
    make_role app
}

# grant_accepting ROLE, with the words of the manual.
grant_accepting() {
    sed -n "/SELECT/d; s/^\(GRANT .* TO\) app;$/\1 ${TEST_ID}_$1;/p" "$ROOT/man/inbox.7" | sql
}

# stored INBOX
stored() {
    sql "SELECT convert_from(payload_bytes, 'UTF8') FROM inbox.messages WHERE inbox = '$1'"
}

# call ARGUMENT, which is also the inbox's name. $e is the envelope, as an untyped literal.
call() {
    sql "SELECT inbox.accept('$1', ${1//\$e/\'$ENVELOPE\'})"
}

@test "it takes json, jsonb, text and an untyped literal, and only jsonb respells a payload" {
    sql 'CREATE DOMAIN event AS jsonb'
    grant_accepting app
    for argument in '$e' '$e::json' '$e::text' '$e::varchar' '$e::jsonb' '$e::event'; do
        assert prints accepted as_role app call "$argument"
        [[ $argument == *jsonb || $argument == *event ]] && wanted=$AS_JSONB || wanted=$PAYLOAD
        assert_equal "$argument $(stored "$argument")" "$argument $wanted"
    done
    assert sql_is accepted "SELECT inbox.accept(
        envelope => jsonb_build_object('id', 7, 'payload', to_jsonb(ROW(1))), inbox => 'named')"
}

@test "what is no envelope raises an error of class 22, whatever its type" {
    for argument in NULL NULL::jsonb "''" "'[]'::jsonb" "'{}'::jsonb" 17 'ROW(1, 2)' 'ARRAY[1]' \
        "'{}'::bytea" "'{\"id\":1,\"payload\":\"\\u12\"}'"; do
        run ! sql -v VERBOSITY=verbose "SELECT inbox.accept('default', $argument)"
        assert_output --partial 'ERROR:  22'
    done
}

@test "a cast that the caller has defined is not run with the owner's rights" {
    grant_accepting app
    run -0 as_role app sql "
        CREATE TYPE pg_temp.mine AS ENUM ('{\"id\":\"a\",\"payload\":0}');
        CREATE FUNCTION pg_temp.as_text(pg_temp.mine) RETURNS text LANGUAGE plpgsql
            AS 'BEGIN RAISE ''ran as %'', current_user; END';
        CREATE CAST (pg_temp.mine AS text) WITH FUNCTION pg_temp.as_text(pg_temp.mine) AS IMPLICIT;
        SELECT inbox.accept('default', enum_first(NULL::pg_temp.mine))"
    assert_output accepted
}

# bats test_tags=slow
@test "an upgrade changes no role's right to call it, also through a user's own function" {
    sql 'SET client_min_messages = warning; DROP SCHEMA inbox CASCADE'
    zcat "$ROOT/tests/recovery/schemas/1.sql.gz" | sql >/dev/null
    make_role other
    make_role lead
    grant_accepting app
    sql "GRANT USAGE ON SCHEMA inbox TO PUBLIC;
         GRANT EXECUTE ON FUNCTION inbox.accept TO ${TEST_ID}_lead WITH GRANT OPTION;
         CREATE FUNCTION public.post(e json) RETURNS text RETURN inbox.accept('posted', e);
         ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO ${TEST_ID}_other"
    for outcome in accepted duplicate; do
        inbox-ctl migrate
        for argument in '$e' '$e::json' '$e::jsonb'; do
            assert prints $outcome as_role app call "$argument"
            run ! as_role other call "$argument"
            assert_output --partial 'permission denied for function accept'
        done
        assert prints $outcome as_role app sql "SELECT post('$ENVELOPE')"
        run ! as_role other sql "SELECT post('$ENVELOPE')"
        assert_output --partial 'permission denied for function accept'
        sql 'UPDATE inbox.schema_version SET code_revision = code_revision - 1'
    done
    as_role lead sql "GRANT EXECUTE ON FUNCTION inbox.accept TO ${TEST_ID}_other"
    assert prints duplicate as_role other call '$e::jsonb'
    sql "REVOKE EXECUTE ON FUNCTION inbox.accept FROM ${TEST_ID}_app"
    run ! as_role app sql "SELECT post('$ENVELOPE')"
    assert_output --partial 'permission denied for function accept'
}

@test "psycopg2 passes a string unchanged, and json, jsonb and a dict" {
    grant_accepting app
    run -0 as_role app "$BATS_TEST_DIRNAME/drivers/psycopg" "$ENVELOPE"
    assert_output "$(printf '%s accepted\n' untyped json jsonb object)"$'\nbroken 22P02'
    assert_equal "$(stored untyped) $(stored json) $(stored jsonb)" "$PAYLOAD $PAYLOAD $AS_JSONB"
    assert_equal "$(stored object)" '{"b": 1.5, "a": "\u00e9\u00e9"}'
}

@test "node-postgres passes an untyped parameter unchanged, and json, jsonb and an object" {
    folder=$ROOT/.build/drivers
    mkdir -p "$folder"
    cp "$BATS_TEST_DIRNAME"/drivers/{package.json,pg.mjs} "$folder"
    if ! cmp -s "$folder"/{package.json,installed}; then
        npm install --silent --ignore-scripts --no-audit --no-fund --no-package-lock \
            --prefix "$folder"
        cp "$folder"/{package.json,installed}
    fi
    grant_accepting app
    run -0 as_role app node "$folder/pg.mjs" "$ENVELOPE"
    assert_output "$(printf '%s accepted\n' untyped buffer json jsonb object)"$'\nbroken 22P02'
    assert_equal "$(stored untyped) $(stored buffer) $(stored json)" "$PAYLOAD $PAYLOAD $PAYLOAD"
    assert_equal "$(stored jsonb)" "$AS_JSONB"
    assert_equal "$(stored object)" '{"b":1.5,"a":"éé"}'
}
