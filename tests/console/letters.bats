#!/usr/bin/env bats
# bats file_tags=heavy
# The console's dead letters: an action changes what was confirmed, and a list is never left behind.

load console

@test "letters that die or are cancelled while it asks are left, and so is one that died again" {
    put_many 3
    reject
    put stopped '"delay":"1h"'
    inbox-ctl cancel --id stopped
    serve
    browse /inboxes/default/dead <<-'END'
		click "Retry all failures"
		wait text("dialog h2") == "Retry 3 dead letters?"
		shell seq -f '{"id":"late%g","payload":1}' 50 | inbox-ingest; inbox-dlq retry --id m2; reject
		shell inbox-dlq retry --id m3; inbox-ctl cancel --id m3
		holds text("dialog h2") == "Retry 3 dead letters?"
		click dialog "Retry"
		wait text(".notice.bad p") == "Retried 1 dead letter. 2 had changed meanwhile, and were left alone."
	END
    assert prints m1 ids inbox-stat --messages --state ready
    assert prints 53 figure .dead
}

@test "a list follows its letters while their count stays the same, and a pick ends with a new death" {
    put_many 3
    reject 'error \(.attempt)'
    serve
    browse /dead <<-'END'
		click "error 1"
		click .toolbar input
		wait text(".toolbar span") == "3 selected, of 3 listed"
		shell inbox-dlq retry --id m1; answer '{}'; put m4; inbox-dlq retry --id m2; reject 'error \(.attempt)'
		wait $$("tbody tr").map((tr) => tr.cells[1].firstChild.innerText + " " + tr.cells[2].innerText) == "m2 error 2,m3 error 1,m4 error 1"
		holds text(".toolbar span") == "1 selected, of 3 listed" && document.activeElement == $(".toolbar input")
		click tbody tr:last-child input
		click "Purge selected"
		wait text("dialog h2") == "Purge 2 dead letters?" && text(".about") == "m3, m4\ndefault"
		click dialog "Purge"
		wait text(".notice p") == "Purged 2 dead letters." && $$("tbody tr").length == 1
	END
    assert prints m2 ids inbox-dlq list
}

@test "a question that is declined, or left by Escape or Back, changes nothing" {
    put a
    reject
    serve
    browse <<-'END'
		click header "Dead letters"
		click "Purge group"
		wait document.activeElement.innerText == "Not now"
		press Enter
		wait !$("dialog").open && document.activeElement.innerText == "Purge group"
		click "Purge group"
		wait $("dialog .danger") && $("dialog").open
		press Escape
		click "Purge group"
		wait $("dialog").open
		back
		wait text("h1") == "Inboxes" && !$("dialog").open
	END
    assert prints 1 figure .dead
    refute grep -v -e ^GET -e dry_run=true requests
}

@test "a conflict runs only after a warning, a retry can be spread, and an invalid letter has none" {
    put_many 40
    reject
    put m1 '"payload":2'
    run -65 inbox-ingest <<<bad
    serve
    browse /inboxes/default/dead <<-'END'
		click "Retry all failures"
		choose dialog select=10m
		click "Not now"
		click "Retry all failures"
		wait text("dialog h2") == "Retry 40 dead letters?" && $("dialog select").value == ""
		choose dialog select=1h
		click dialog "Retry"
		wait text(".notice p") == "Retried 40 dead letters." && find("main", "Retry all failures").ariaDisabled
		holds $$("tbody tr").map((tr) => tr.cells[2].innerText + tr.querySelectorAll("button").length) == "invalid1,conflict2"
		click "Retry group"
		wait text("dialog .warning").includes("the id of an earlier message")
		click dialog "Retry"
		wait text(".notice p") == "Retried 1 dead letter."
	END
    assert prints '[2,39,1]' figure '[.ready, .scheduled, .dead]'
}

@test "a question names the error and the letters that it would change, and not those that were drawn" {
    put_many 3
    reject 'HTTP 503'
    run -65 inbox-ingest <<<bad
    serve
    browse /dead <<-'END'
		wait find("main", "HTTP 503")
		run Object.defineProperty(document, "hidden", { value: true })
		wait /^\d+s old$/.test(text(".pulse"))
		shell put late; reject 'HTTP 402'
		click "Purge group"
		wait text("dialog h2") == "Purge 4 dead letters?" && text(".about code") == "HTTP *" && find("main", "HTTP 503")
		run location.hash = "/search?state=dead"
		click .toolbar input
		click "Retry selected"
		wait text("dialog h2") == "Retry 4 dead letters?" && text(".about") == "m1, m2, m3, late\ndefault"
	END
}

@test "failures beyond the groups that are counted can still be retried" {
    put_many 2001 '"type":"t&"'
    inbox-ctl cancel --all
    put failed
    reject
    serve
    browse /inboxes/default/dead <<-'END'
		click "Retry all failures"
		wait text("dialog h2") == "Retry 1 dead letter?" && text("main").includes("2 letters are in other groups")
	END
}

@test "a count that is on its way when the view is left asks no question" {
    put a
    reject
    serve
    browse <<-END
		click header "Dead letters"
		wait find("main", "Purge group")
		shell kill -STOP $(pid_of server)
		run find("main", "Purge group").click(); history.back()
		wait location.hash == "#/"
		shell kill -CONT $(pid_of server)
		click header "Dead letters"
		wait !find("main", "Purge group").ariaDisabled && !\$("dialog").open
	END
}

@test "a long change can be stopped, and says how far it came" {
    put_many 600
    reject
    serve
    browse /dead <<-END
		click "Retry group"
		wait text("dialog h2") == "Retry 600 dead letters?"
		shell kill -STOP $(pid_of server)
		click dialog "Retry"
		click dialog "Stop"
		shell kill -CONT $(pid_of server)
		wait text(".notice p") == "Retried 250 dead letters. You stopped the rest."
	END
    assert prints '[250,350]' figure '[.ready, .dead]'
}

@test "a view that failed to load is asked for again, and an action that got no answer says so" {
    use_postgres private
    put a
    reject
    pg_stop private
    serve
    { wait_until -t 100 test -e go && pg_start private; } 3>&- &
    browse /dead <<-END
		wait text(".outage").startsWith("Nothing can be shown.") && /database|connect/.test(text(".outage"))
		shell touch go
		click "Retry group"
		holds !\$(".outage")
		wait \$("dialog .primary")
		shell kill -KILL $(pid_of server)
		click dialog "Retry"
		wait text(".notice.bad p") == "The server cannot be reached. The last request may or may not have been carried out."
		click "Retry group"
		wait text(".notice.bad p") == "Nothing was changed. The server cannot be reached."
	END
}
