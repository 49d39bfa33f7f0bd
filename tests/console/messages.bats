#!/usr/bin/env bats
# bats file_tags=heavy
# The console's search, its view of one message, and its editor.

load console

@test "a search goes by id, key, correlation id or text, in one inbox or all, and in any state" {
    put finished '"key":"x1"'
    answer '{}'
    put x1 '"delay":"1h"'
    put part '"correlation_id":"x1","tenant":"acme"'
    INBOX_NAME=other put text '"payload":"a x1 b"'
    serve
    browse '/search?q=x1' <<-'END'
		run window.found = () => /^(Found|No )/.test(text(".progress p")) && $$("td.name a").map((a) => a.innerText).join(" ")
		wait found() == "x1 finished part text" && $$("td.state").map((td) => td.innerText) == "scheduled,done,ready,ready"
		choose [name=inbox]=other
		click .search "Search"
		wait found() == "text"
		back
		wait found() == "x1 finished part text" && $("[name=inbox]").value == ""
		choose [name=by]=key
		click .search "Search"
		wait found() == "finished"
		choose [name=by]=correlation_id
		click .search "Search"
		wait found() == "part"
		choose [name=state]=dead
		click .search "Search"
		wait text(".progress p") == "No message matches."
		shell reject
		click .search "Search"
		wait found() == "part"
		run location.hash = "/search?state=lost"
		wait text(".progress p").includes("'lost' is not one of")
	END
}

@test "the list of a state gains and loses messages" {
    put a
    reject
    serve
    browse '/search?state=dead' <<-'END'
		wait text("td.name a") == "a"
		click .search "Search"
		wait text(".progress") == "Found 1 message."
		shell put b; reject; inbox-dlq retry --id a
		wait $$("td.name a").map((a) => a.innerText) == "b" && text(".progress p") == "Found 1 message."
	END
}

@test "a long search shows its progress, can be stopped, and goes on from there" {
    put_many 6000
    put needle
    sql "CREATE OR REPLACE FUNCTION inbox.may_contain(bytes bytea, hint bytea) RETURNS boolean LANGUAGE sql
         AS 'SELECT pg_sleep(0.002) IS NOT NULL' "
    serve
    browse '/search?q=needle&by=contains' <<-'END'
		wait $("progress").value > 0 && /^Searching… \d+%/.test(text(".progress p"))
		dblclick "Stop"
		wait /^Stopped at \d+%, with 0 messages/.test(text(".progress p")) && !$("progress")
		shell sql "CREATE OR REPLACE FUNCTION inbox.may_contain(bytes bytea, hint bytea) RETURNS boolean LANGUAGE sql AS 'SELECT true'"
		shell rm requests
		click "Go on"
		wait text(".progress p") == "Found 1 message." && text("td.name a") == "needle"
		shell reject
		wait text("td.state") == "dead: rejected"
	END
    assert grep -q 'after=[1-9]' <(grep -m 1 contains=needle requests)
}

@test "a message shows its history, conflicts and result, and follows what becomes of it" {
    put a '"key":"k"'
    answer '{outcome: "retry", after: "1h", error: "first\nfailure"}'
    put a '"key":"k","payload":2'
    serve
    browse /inboxes/default/messages/1 <<-'END'
		wait text(".title .badge") == "retrying" && /Accepted[^]*Attempt 1[^]*first\nfailure[^]*Runs again/.test(text(".history"))
		click "A conflict"
		wait text(".verdict").includes("the id of a different, earlier message") && text("[aria-label=Payload]") == "2"
		click "The first message, which stands"
		click "Wake"
		click dialog "Wake"
		wait text(".notice p") == "Woke 1 message." && text(".title .badge") == "ready"
		shell answer '{result: {charge: "ch_1"}}'
		wait text(".title .badge") == "done" && text("[aria-label=Result]").includes("ch_1")
		click "Replay"
		click dialog "Replay"
		wait text(".notice p") == "Replayed 1 message." && !$("[aria-label=Result]")
		shell reject
		wait text(".verdict").includes("It blocks its key")
		click "Release key"
		click dialog "Release key"
		wait text(".notice p") == "Released 1 key." && !find("main", "Release key")
		click "Purge"
		click dialog "Purge"
		wait text(".title .badge") == "removed" && !$("[aria-label=Payload]") && !$(".title button")
		run location.hash = "/inboxes/default/messages/99"
		wait text("h1") == "Not found" && text("main").includes("no message with the seq 99") && !$(".outage")
	END
}

@test "a message that waits is cancelled or woken, one that runs is stopped, and one that moved on is left" {
    put running
    hold worker --max-attempts 1
    wait_until has_lines 1 started
    inbox-ctl pause --timeout 0 || true
    put later '"delay":"1h"'
    put keyed '"key":"k"'
    serve
    browse /inboxes/default/messages/1 <<-'END'
		click "Stop and cancel"
		click dialog "Stop and cancel"
		wait text(".notice p") == "Cancelled 1 message." && text(".verdict") == "Someone cancelled it."
		run location.hash = "/inboxes/default/messages/2"
		click "Wake"
		click dialog "Wake"
		wait text(".title .badge") == "ready"
		click "Cancel"
		click dialog "Cancel message"
		wait text(".title .badge") == "dead"
		run location.hash = "/inboxes/default/messages/3"
		click "Cancel"
		wait $("dialog .danger") && $("dialog").open
		shell touch go fail; inbox-ctl resume; wait_until prints 1 figure .held_keys
		click dialog "Cancel message"
		wait text(".notice.bad p").includes("1 had changed meanwhile")
	END
    assert prints 1 figure .held_keys
}

@test "the editor keeps every token and byte that was not edited, and a draft outlives a reload" {
    make_hostile_letters
    serve
    browse '/search?state=dead' <<-'END'
		click "exact"
		click "Edit and retry"
		wait document.activeElement.value.includes("12345678901234567890")
		run $("textarea").setSelectionRange(1, 1)
		type "new":1.0
		reload
		wait $("textarea").value.startsWith('{"new":1.0\n')
		click "Save and retry"
		wait /^Nothing was changed, since this is not JSON.*line 2/.test(text(".notice.bad p"))
		run $("textarea").focus(); $("textarea").setSelectionRange(10, 10)
		type ,
		click "Save and retry"
		wait text(".title .badge") == "ready"
		run location.hash = location.hash.replace(/\d+$/, "3/edit")
		wait $("textarea").value == "line\\r\n\\u001b[31m\\u0000\\u200b\\u202eend\\\\"
		run $("textarea").setSelectionRange(0, 4)
		type é
		click "Save and retry"
		wait text(".title .badge") == "ready"
		run location.hash = location.hash.replace(/\d+$/, "4/edit")
		wait $("textarea").value == "caf\\xe9 \\x00\\\\"
		run $("textarea").setSelectionRange(0, 0)
		type \xff
		click "Save and retry"
		wait text(".title .badge") == "ready"
		run location.hash = location.hash.replace(/\d+$/, "6/edit")
		wait text(".warning").includes("inbox-dlq retry --replace") && !$("textarea")
	END
    run -0 inbox-stat --messages --state ready
    assert_output --partial '"payload":{"new":1.0,"b":1,"b":2,"10":1.10,"2":12345678901234567890,"e":[1E400,-0,{},[]],"s":"\u0041\ud800,:{\"\\"},'
    assert prints true message $'pay\xe2\x80\xaegpj.exe' '.payload_text == "é\r\n\u001b[31m\u0000\u200b\u202eend\\"'
    assert prints "$(printf '\377caf\351 \0\134' | base64)" message bytes .payload_base64
}

@test "the editor gives an invalid letter its id, and saves nothing over a letter that has run since" {
    run -65 inbox-ingest <<<'{"payload":{"order":17}}'
    put a
    reject
    serve
    browse '/search?state=dead' <<-'END'
		click "Edit"
		click "Save and retry"
		wait text(".notice.bad p").includes("no id")
		click [name=id]
		type ord_17
		click "Save and retry"
		wait text("h1") == "ord_17" && text("[aria-label=Payload]") == '{\n  "order": 17\n}'
		run location.hash = "/inboxes/default/messages/2/edit"
		wait $("textarea").value == "1"
		press End
		type 7
		shell inbox-dlq list --id a | jq -c '.payload = 2' | inbox-dlq retry --replace -; reject
		wait text(".warning").includes("died again since") && find("main", "Save and retry").ariaDisabled
		reload
		wait $("textarea").value == "17" && text(".warning").includes("before the letter last ran")
		click "Start again"
		wait $("textarea").value == "2"
	END
}

@test "the editor's indentation does not take a payload past the limit, and opening it stores nothing" {
    jq -nc '{id: "a", payload: [range(70000) | {a: 1, b: 2}]}' | inbox-ingest
    inbox-ctl cancel --all
    serve
    browse /inboxes/default/messages/1/edit <<-'END'
		wait $("textarea")
		reload
		wait $("textarea") && sessionStorage.memories.length < 1000
		click "Save and retry"
		wait text(".title .badge") == "ready"
	END
    assert prints 70000 message a '.payload | length'
}
