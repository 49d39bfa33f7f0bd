# bats file_tags=heavy
# The main views, in each browser, with 60 inboxes and 5,000 dead letters, behind nginx under a prefix.
# chromium.bats and firefox-esr.bats are links to this file.
# shellcheck shell=bats

load console

BROWSER_NAME=$(basename "$BATS_TEST_FILENAME" .bats)
export BROWSER_NAME

# visit [HASH]: as browse, once the token has been given.
visit() {
    { printf '%s\n' 'focus .login input' 'type s3cret' 'press Enter' && cat; } | browse "$@"
}

@test "the overview has trouble first and in words, and its filter survives Back and a reload" {
    make_dead_letters
    make_inboxes
    serve_behind_nginx
    visit <<-'END'
		wait text(".verdict") == "60 inboxes: 1 is stuck, 2 need a look."
		holds $$("td.name").slice(0, 4).map((td) => td.innerText) == "webhooks,orders,payouts,audit-ap"
		holds text("tbody tr").includes("A dead letter blocks its key") && text("tr:nth-child(3)").includes("Paused")
		holds text("tr:nth-child(2) .condition") == "5,000 dead letters" && $$(".depth .stroke").length == 60
		holds document.documentElement.scrollHeight < 4 * innerHeight
		click .filter
		type SHIP
		wait $$("tbody tr").length == 3
		click "shipping-eu"
		wait text("h1") == "shipping-eu"
		back
		wait $(".filter").value == "SHIP" && document.activeElement.innerText == "shipping-eu"
		reload
		wait $(".filter").value == "SHIP" && $$("tbody tr").length == 3
		run location.hash = "/inboxes/webhooks"
		wait text(".title .badge") == "stuck" && text(".troubles").includes("12 messages are waiting behind m1")
	END
}

@test "dead letters are in the groups of inbox-dlq, and a group's retry takes exactly that group" {
    make_dead_letters
    make_inboxes
    inbox-dlq -i orders | awk 'NR > 1 { $2 = $3 = $4 = $5 = ""; print }' | tr -s ' ' | jq -Rsc 'split("\n")[:-1]' >groups
    serve_behind_nginx
    visit /inboxes/orders/dead <<-END
		wait \$\$("tbody tr").length == 4
		holds \$\$("tbody tr").map((tr) => tr.cells[0].innerText.replace(",", "") + " " + tr.querySelector("a").innerText) + "" == $(<groups)
		dblclick tbody tr:first-child "Retry group"
		wait text("dialog h2") == "Retry 2,500 dead letters?" && text("dialog").includes("503 Service")
		dblclick dialog "Retry"
		wait text(".notice p") == "Retried 2,500 dead letters." && \$\$("tbody tr").length == 3
		click tbody tr:last-child "Purge group"
		click dialog "Purge"
		wait text(".notice p") == "Purged 250 dead letters." && text(".verdict") == "2,250 letters in 2 groups."
		click header "Dead letters"
		wait text(".verdict") == "2,251 letters in 3 groups."
	END
    assert prints '[2500,2250]' figure '[.ready, .dead]' -i orders
    assert prints dead message ord_1503 .state
}

@test "retrying the 111th letter keeps the place, and so do Back and a reload" {
    make_dead_letters
    serve_behind_nginx
    visit /inboxes/orders/dead <<-'END'
		click "customer * not found"
		click "Show more"
		wait $$("tbody tr").length == 200 && text("tbody tr:nth-child(111) a") == "ord_365"
		dblclick tbody tr:nth-child(111) "Retry"
		wait text("dialog h2") == "Retry 1 dead letter?" && text(".about") == "ord_365\norders"
		run sessionStorage.y = scrollY
		click dialog "Retry"
		wait text(".notice p") == "Retried 1 dead letter." && text("h1") == "1,499 dead letters"
		holds scrollY > 3000 && scrollY == sessionStorage.y && document.activeElement.innerText == "ord_367"
		click tbody tr:nth-child(110) input
		press Tab
		press Enter
		wait text("h1") == "ord_363" && scrollY == 0
		back
		wait document.activeElement.innerText == "ord_363" && scrollY == sessionStorage.y
		reload
		wait document.activeElement.innerText == "ord_363" && scrollY == sessionStorage.y
		holds $$("tbody tr").length == 200 && text(".picked a") == "ord_363"
	END
    assert prints ord_365 ids inbox-stat --messages --state ready
}

@test "a search finds a message in any inbox, whose payload is then edited and retried" {
    make_dead_letters
    make_inboxes
    serve_behind_nginx
    visit <<-'END'
		wait text("h1") == "Inboxes"
		press /
		type cart_4321
		press Enter
		wait text(".progress p") == "Found 1 message."
		click "ord_4321"
		wait text(".history").includes("customer 4321 not found") && text(".facts").includes("cart_4321")
		click "Edit and retry"
		wait document.activeElement.value.includes('\n  "total": 19.99,\n')
		run const at = $("textarea").value.indexOf("EUR"); $("textarea").setSelectionRange(at, at + 3)
		type CHF
		dblclick "Save and retry"
		wait text(".notice p") == "Retried with the edited payload." && text(".title .badge") == "ready"
		holds text("[aria-label=Payload]").includes("CHF") && text("[aria-label='First payload']").includes("EUR")
	END
    assert prints '["ready","CHF","cart_4321"]' message ord_4321 '[.state, .payload.currency, .correlation_id]'
}

@test "a double click on Pause pauses, and that inbox alone, whatever its name" {
    INBOX_NAME=orders put a
    INBOX_NAME=x/../orders put a
    serve_behind_nginx
    visit <<-'END'
		click "x/../orders"
		dblclick "Pause"
		wait text(".title .badge") == "paused" && !find("main", "Resume").ariaDisabled
		holds text(".notice p").startsWith("Paused.") && document.activeElement.innerText == "Pause"
	END
    assert prints $'running\npaused' figure .state
    assert prints 1 grep -c ^POST requests
}

@test "hostile text stays text, a payload is shown as it is stored, and a long one is downloaded whole" {
    make_hostile_letters
    serve_behind_nginx
    visit <<-'END'
		click "x/../<b>orders</b> #?&%"
		wait text(".tenants").includes("<s>t</s>")
		click .tiles a.bad
		wait text(".groups").includes("<img src=x onerror=window.taken=1> \\u202eno")
		click header "Search"
		choose [name=state]=dead
		click .search "Search"
		click "<i>html</i>"
		wait text("[aria-label=Payload]").includes("<script>window.taken=1</script>") && text(".history mark") == "\\u202e"
		holds text("[aria-label=Headers]").includes("<em>") && !$("main :is(img, script, i, u, s, em)")
		back
		click "exact"
		wait text("[aria-label=Payload]") == String.raw`{|  "b": 1,|  "b": 2,|  "10": 1.10,|  "2": 12345678901234567890,|  "e": [|    1E400,|    -0,|    {},|    []|  ],|  "s": "\u0041\ud800,:{\"\\"|}`.replaceAll("|", "\n")
		back
		click "pay\u202egpj.exe"
		wait text("[aria-label=Payload]") == "line\\r\n\\u001b[31m\\u0000\\u200b\\u202eend\\" && document.title.startsWith("pay\\u202e")
		back
		click "direction"
		wait $$(".code mark").map((mark) => mark.innerText) == "\\u202e,\\u007f"
		back
		click "bytes"
		wait text("[aria-label=Payload]") == "caf\\xe9 \\x00\\\\"
		click "Download"
		back
		click "long"
		wait text(".cut").includes("Only the start") && text("[aria-label=Payload]").length < 60000
		click "Download"
		shell wait_until test -s payload-4.bin; wait_until grep -q 'the end' payload-6.json
		holds !window.taken
	END
    assert cmp payload-4.bin <(printf 'caf\351 \0\134')
    assert cmp payload-6.json <(printf '["%03000000d","the end"]' 0)
}

@test "an outage is said at the top wherever one has scrolled to, and the notice goes when it ends" {
    make_dead_letters
    make_inboxes
    serve_behind_nginx
    visit <<-END
		wait \$\$("tbody tr").length == 60
		run scrollTo(0, 1500)
		shell kill -STOP $(pid_of server)
		wait text(".outage").includes("The server has not answered for") && text(".pulse") == "Not live"
		holds scrollY > 1000 && \$(".outage").getBoundingClientRect().top > 0
		shell kill -CONT $(pid_of server)
		wait !\$(".outage") && \$(".pulse.good")
		shell kill $(pid_of server)
		wait /^Not up to date since .*A proxy answered 502 Bad Gateway/.test(text(".outage")) && \$\$("tbody tr").length == 60
	END
}

@test "a wrong token of any alphabet can be corrected, and a right one works" {
    put a
    INBOX_TOKEN='пароль-é' serve
    browse /inboxes/default <<-'END'
		wait document.activeElement.name == "token" && !text(".wrong")
		type wrong€
		press Enter
		wait text(".wrong") == "The server refused that token."
		reload
		focus .login input
		type пароль-é
		press Enter
		wait text("h1") == "default"
	END
}
