// A list of messages in brief, in which dead letters can be picked, and then retried or purged.

import { actionButton } from "../actions/act.js";
import { purgeLetters, retryLetters } from "../actions/letters.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { redraw } from "../core/redraw.js";
import { ago, badge, messageHref, table } from "./common.js";

// `memory.picks` has the time of death of each letter that was picked, by its seq. So a letter that
// has run and died again since is picked no more.
function isPicked(memory, message) {
    return message.state === "dead" && memory.picks?.[message.seq] === message.at;
}

function pick(memory, letters, isOn) {
    memory.picks ??= {};
    for (const { seq, at } of letters) memory.picks[seq] = isOn ? at : undefined;
    redraw();
}

function checkbox(label, memory, letters) {
    const picked = letters.filter((letter) => isPicked(memory, letter)).length;
    return h(
        "label.pick",
        h("input", {
            type: "checkbox",
            "aria-label": label,
            checked: picked === letters.length,
            indeterminate: picked > 0 && picked < letters.length,
            onchange: (event) => pick(memory, letters, event.target.checked),
        }),
    );
}

function toolbar(memory, letters) {
    const picked = letters.filter((letter) => isPicked(memory, letter));
    const isOff = picked.length === 0;
    return h(
        "div.toolbar",
        checkbox(
            `Select the ${number(letters.length)} dead letters that are listed`,
            memory,
            letters,
        ),
        h("span.quiet", `${number(picked.length)} selected, of ${number(letters.length)} listed`),
        h(
            "div.buttons",
            actionButton("Retry selected", () => retryLetters(picked), { isOff }),
            actionButton("Purge selected", () => purgeLetters(picked), { isOff, kind: "risky" }),
        ),
    );
}

function details(message, hasInbox) {
    const parts = [
        hasInbox && ["", message.inbox],
        ["", message.type],
        ["tenant ", message.tenant],
        ["key ", message.key],
        ["claims ", message.claimed_id],
    ];
    return parts
        .filter((part) => part && part[1] !== null)
        .map(([label, text], i) => [i > 0 && " · ", label, h("bdi", text)]);
}

function rowAction(message) {
    if (message.state !== "dead") return null;
    if (message.reason === "invalid")
        return h("a.button", { href: messageHref(message, "edit") }, "Edit");
    return actionButton("Retry", () => retryLetters([message]), {
        "aria-label": `Retry ${message.id}`,
    });
}

function row(message, memory, { hasInbox, isOfDeaths }) {
    return h(
        "tr",
        { key: message.seq, class: isPicked(memory, message) ? "picked" : null },
        h(
            "td.check",
            message.state === "dead" && checkbox(`Select ${message.id}`, memory, [message]),
        ),
        h(
            "td.name",
            h("a", { href: messageHref(message) }, h("code", message.id)),
            h("div.quiet.small", details(message, hasInbox)),
        ),
        !isOfDeaths &&
            h(
                "td.state",
                badge(
                    message.state,
                    message.reason ? `${message.state}: ${message.reason}` : message.state,
                ),
            ),
        h("td.error", message.error && h("bdi", message.error)),
        h(
            "td.number",
            { "data-label": message.attempt === 1 ? "attempt" : "attempts" },
            message.attempt,
        ),
        h("td.number.when", ago(isOfDeaths ? message.at : message.accepted_at)),
        h("td.action", rowAction(message)),
    );
}

// With `isOfDeaths`, all are dead, and the times are those of their deaths.
export function messageList(messages, memory, options) {
    const letters = messages.filter((message) => message.state === "dead");
    const names = [
        "",
        "Message",
        ...(options.isOfDeaths ? [] : ["State"]),
        "Latest error",
        ">Attempts",
        options.isOfDeaths ? ">Died" : ">Accepted",
        "",
    ];
    return [
        letters.length > 0 && toolbar(memory, letters),
        messages.length > 0 &&
            table(
                "messages",
                names,
                messages.map((message) => row(message, memory, options)),
            ),
    ];
}
