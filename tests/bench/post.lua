-- For wrk. `body TEXT` posts that text, and `webhooks FILE` the file's lines, each in its turn.

wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"

local function post_webhooks(path)
    local requests, sent = {}, 0

    for line in io.lines(path) do
        wrk.headers["Stripe-Signature"], wrk.body = line:match("(%S+) (.*)")
        requests[#requests + 1] = wrk.format()
    end
    return function()
        sent = sent % #requests + 1
        return requests[sent]
    end
end

function init(arguments)
    if arguments[1] == "body" then
        wrk.body = arguments[2]
    else
        request = post_webhooks(arguments[2])
    end
end
