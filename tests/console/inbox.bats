#!/usr/bin/env bats
# bats file_tags=heavy
# The console's view of one inbox, its graphs, and what all views share.

load console

@test "an inbox shows its workers, tenants, settings and holds, and is drained, resumed and woken" {
    put_many 3 '"tenant":"acme"'
    put small '"tenant":"tiny"'
    answer '{outcome: "retry", after: "1h", error: "429 slow down"}'
    store_hold tenant:acme m1
    inbox-ctl set keep-payloads=7d
    inbox-ctl set --tenant tiny concurrency=2
    start worker inbox-process --tenant other -- true
    serve
    browse /inboxes/default <<-'END'
		wait /other\s+0/.test(text(".workers")) && /acme held\s+0\s+0\s+0\s+0\s+3[^]*tiny/.test(text(".tenants"))
		holds /The tenant acme[^]*It ends in 5\dm[^]*429 slow down/.test(text(".holds"))
		holds /keep-payloads\s+7d[^]*tenant tiny\s+concurrency=2/.test(text(".facts"))
		click "Wake"
		wait text("dialog h2") == "Wake 4 messages and end 1 hold?" && /inbox default[^]*hold on the tenant acme/.test(text("dialog"))
		shell put late '"tenant":"new"'; answer '{outcome: "retry", after: "1h", hold: "tenant"}' --tenant new
		click dialog "Wake"
		wait text(".notice p") == "Woke 4 messages and ended 1 hold." && text(".holds strong") == "The tenant new"
		click "Drain"
		click dialog "Drain"
		wait text(".title .badge") == "draining" && text(".notice p") == "The drain has begun."
		click "Resume"
		wait text(".title .badge") == "running"
		click .tiles a
		wait text(".progress p") == "Found 4 messages."
	END
    assert prints '[4,"new"]' figure '[.ready, .holds[].tenant]'
}

@test "graphs have what happened before the page was opened" {
    put_many 50
    serve
    wait_until prints 50 get /history '.inboxes[0].samples[0][2]'
    answer '{}'
    wait_until prints 0 get /history '.inboxes[0].samples[-1][2]'
    browse /inboxes/default <<-'END'
		run window.heights = (graph, tone) => $$(".graph")[graph].querySelector(`svg.${tone} .stroke`).getAttribute("d").match(/,[\d.]+/g).map((y) => 100 - y.slice(1))
		wait text(".graph .top") == "60" && Math.round(heights(0, "info")[0]) == 83 && heights(0, "info").at(-1) == 0
		holds Math.max(...heights(1, "good")) > 50 && Math.max(...heights(1, "bad")) == 0
	END
}

@test "focus and typing survive refreshes that reorder the rows" {
    for name in aa ab ac; do
        INBOX_NAME=$name put m '"delay":"1h"'
    done
    serve
    browse <<-'END'
		click .filter
		type a
		shell inbox-ctl pause -i ac
		wait text("td.name") == "ac" && document.activeElement.value == "a"
		press Tab
		press Tab
		press Tab
		holds document.activeElement.innerText == "ab"
		shell inbox-ctl pause -i ab
		wait text("td.name") == "ab" && document.activeElement.innerText == "ab"
		press Enter
		wait document.activeElement == $("h1") && text("h1") == "ab"
		press Tab
		press Tab
		press Tab
		press Enter
		wait text(".title .badge") == "running" && document.activeElement.innerText == "Resume"
		shell inbox-ctl drop -i ab --force
		wait text("h1") == "Not found"
	END
}

# Set SCREENSHOTS to a folder to keep the pictures.
@test "each view fits from 390 px to 1,280, and is light or dark as the browser asks" {
    make_dead_letters
    make_inboxes
    make_hostile_letters
    printf '{"id":"%0900d","type":"%0200d","payload":1}\n' 1 2 | inbox-ingest -i orders
    reject "$(printf %0900d 3)" -i orders
    group=$(inbox-dlq --json | jq -rs '.[0].group')
    long=$(inbox-dlq list -i orders | jq -s '.[-1].seq')
    serve
    views=(overview / inbox /inboxes/webhooks groups /dead group "/inboxes/orders/dead/$group"
        search '/search?q=img' message /inboxes/orders/messages/2 long "/inboxes/orders/messages/$long"
        editor /inboxes/orders/messages/2/edit)
    for look in '390 light' '390 dark' '768 light' '1024 light' '1280 light' '1280 dark'; do
        echo "size ${look% *} 844"
        echo "scheme ${look#* }"
        for ((i = 0; i < ${#views[@]}; i += 2)); do
            cat <<-END
				run \$("main").classList.add("old"); location.hash = "${views[i + 1]}"
				wait !\$("main.old") && \$("h1") && !\$("progress") && text("h1") != "Not found"
				holds \$\$("body *").every((e) => e.getBoundingClientRect().right <= ${look% *} || e.closest("pre"))
				holds (getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128) == ("${look#* }" == "dark")
				shot ${SCREENSHOTS:-.}/${views[i]}-${look/ /-}.png
			END
        done
    done >steps
    browse /nowhere <steps
}

@test "with no inbox it says how to make one" {
    serve
    browse <<-'END'
		wait text("h1") == "No inbox has been used yet"
		shell put a
		wait text("td.name") == "default"
	END
}

@test "another site's page can neither change nor read anything" {
    put a
    serve
    port=$(free_port)
    mkdir site
    echo "<form method=post action=$URL/inboxes/default/processor/pause><button>Go</button>" >site/index.html
    start site python3 -m http.server --bind 127.0.0.1 --directory site "$port"
    wait_until is_listening "$port"
    drive <<-END
		open http://127.0.0.1:$port/
		run fetch("$URL/inboxes/default/processor/pause", {method: "POST", mode: "no-cors"}).catch(() => {})
		run fetch("$URL/inboxes").catch(() => window.refused = true)
		holds window.refused
		click "Go"
		wait text("body").includes("another site")
	END
    assert prints 2 grep -c /pause requests
    assert prints running figure .state
}

@test "one answer that was very late does not slow the refreshes after it" {
    put a
    serve
    browse /inboxes/default <<-END
		wait text(".tile .value") == 1
		shell kill -STOP $(pid_of server)
		wait /answered for (1[7-9]|[2-4]\\d)s/.test(text(".outage"))
		shell kill -CONT $(pid_of server)
		wait !\$(".outage")
		shell put b
		wait text(".tile .value") == 2 && \$(".pulse.good")
	END
}
