#!/usr/bin/env bats
# The --*-from options: paths, headers, and ids of several parts.

load ingest

@test "a jq expression is no path, wherever one is taken" {
    export INBOX_DB="host=$PWD"
    for path in '.a // .b' '.a|.b' .a,.b '.a[]' '.a?' '.a[-1]' '.a+.b' header: header:a,header:b; do
        for member in id type tenant key payload; do
            run -64 inbox-ingest "--$member-from" "$path" </dev/null
            assert_output --partial "--$member-from: '$path'"
        done
    done
    run -64 inbox-process --drain --batch-size 2 --group-by '.a // .b' -- true
    run -64 inbox-dlq list --where '.a // .b=1'
    run -64 inbox-dlq list --where '.a != 1'
}

@test "keys with dashes, signs, accents and spaces can be named" {
    # shellcheck disable=SC2016
    echo '{"x-id":1,"@type":"t","$é":"x","a \"b\"":{"c d":"k"}}' |
        inbox-ingest --raw --id-from .x-id --type-from .@type --tenant-from '.$é' \
            --key-from '."a \"b\""["c d"]'
    assert prints '1|t|x|k' stored 'id, type, tenant, key'
}

@test "a path steps into the JSON in SNS's wrapper, whose tokens stay as they are" {
    inner='{"order":9007199254740993,"total":19.990,"to":"\u00e9\n", "lines":[1e400]}'
    jq -nc --arg inner "$inner" '{Type: "Notification", MessageId: "m", Message: $inner}' >in
    inbox-ingest --raw --id-from .Message.order --payload-from .Message in
    inbox-ingest --raw --id-from .MessageId --key-from /Message/total \
        --payload-from .Message.lines in
    assert prints "9007199254740993||j|$inner"$'\nm|19.990|j|[1e400]' \
        stored 'id, key, payload_kind, body'
}

@test "--payload-from leaves a string that holds no object or array as it is" {
    printf '{"id":%s,"Message":"%s"}\n' 1 12345 2 '[urgent] call' |
        inbox-ingest --raw --id-from .id --payload-from .Message
    assert prints $'"12345"\n"[urgent] call"' stored body
}

@test "any member can come from a header, in any letter case" {
    inbox-ingest --id-from header:x-id --type-from Header:TASK --tenant-from 'header:"the shop"' \
        --key-from header:a.b --payload-from header:Body <<-'END'
		{"headers":{"X-Id":7,"task":"t","The Shop":"s","a.b":"k","body":"{\"n\":1.0}"},"payload":0}
		{"headers":{"x-id":"exact","X-ID":"other","BODY":2},"type":"own","payload":0}
	END
    assert prints $'7|t|s|k|{"n":1.0}\nexact|own|||2' stored 'id, type, tenant, key, body'
}

@test "a header that is missing is named, and a raw file has none" {
    run -65 inbox-ingest --id-from header:id <<<'{"id":"a","payload":[1]}'
    assert prints "stdin:1: no id at header:id" letters error
    run -0 inbox-ingest --key-from header:shop <<<'{"id":"a","payload":1}'
    assert_output --partial "--key-from: no message had anything at header:shop"
    run -0 inbox-ingest --id-from .a --id-from .b --missing-id random <<<'{"payload":{"b":1}}'
    assert_output "inbox-ingest: --id-from: no payload had anything at .a"
    run -64 inbox-ingest --raw --id-from header:id </dev/null
}

@test "a repeated --id-from joins its parts, and different parts never give one id" {
    run -65 inbox-ingest --id-from header:a --id-from header:b <<-'END'
		{"headers":{"a":"order","b":17},"payload":1}
		{"headers":{"a":"x y","b":"z"},"payload":1}
		{"headers":{"a":"x","b":"y z"},"payload":1}
		{"headers":{"a":"x\\","b":"y z"},"payload":1}
		{"headers":{"a":"order"},"payload":1}
	END
    assert prints $'order 17\nx\\ y z\nx y z\nx\\\\ y z' stored
    assert prints "stdin:5: no id at header:b" letters error
}

@test "a delivery with no id is never told to hash, and a header like an id is named" {
    echo '{"headers":{"correlation-id":"c","user_id":7},"payload":1}' >in
    run -65 inbox-ingest --limit 1 -- replay in
    assert_output --partial "--id-from PATH"
    refute_output --regexp 'hash|header:(correlation|user)'
    echo '{"headers":{"user_id":7,"X-Event-Id":"e"},"payload":1}' >in
    run -65 inbox-ingest --limit 1 -- replay in
    assert_output --partial "a header looks like its id: use --id-from header:X-Event-Id"
    refute_output --partial hash
}

# bats test_tags=slow
@test "Celery's tasks and a retry are four messages, with the options that the note names" {
    use_rabbitmq
    options=(--id-from header:id --id-from header:retries --type-from header:task)
    celery-tasks "$AMQP_URL"
    run -65 inbox-ingest --from "$AMQP_URL?queue=celery" --limit 4
    assert_output --partial "a Celery task: use ${options[*]}"
    refute_output --partial hash
    follow_note <<<"$output"

    celery-tasks "$AMQP_URL"
    run -0 inbox-ingest --from "$AMQP_URL?queue=celery" --limit 4 "${options[@]}"
    assert_output ""
    tasks='charge|0 refund|0 email|0 charge|1'
    assert_equal "$(stored "type, split_part(id, ' ', 2)" | xargs)" "$tasks $tasks"
    assert_equal "$(stored "split_part(id, ' ', 1)" | sort -u | wc -l)" 6
    assert_equal "$(stored body | sort -u | wc -l)" 1
    assert prints 0 queue_count celery
}
