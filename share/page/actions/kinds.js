// The changes that can be made to messages: the route of each, and what is said before and after.
//
// `fixed` are parameters of the dry run and the change alike. Their states keep a change from doing
// something else to a message that has moved on. `explain` may put more parameters in `extra`.

import { h } from "../core/dom.js";
import { capital, count, listSome } from "../core/format.js";

const WAITING = ["ready", "scheduled", "blocked", "retrying"];
const SPREADS = {
    "": "All at once",
    "1m": "Over a minute",
    "10m": "Over 10 minutes",
    "1h": "Over an hour",
};

const movedOn = () => "The message is no longer in the state that was shown.";

function spreadChoice(extra) {
    const onchange = (event) => (extra.spread = event.target.value || undefined);
    return h(
        "label.field",
        "When they fall due",
        h(
            "select",
            { onchange },
            Object.entries(SPREADS).map(([value, label]) => h("option", { value }, label)),
        ),
    );
}

function nameHold(scope) {
    if (scope === "inbox") return "the whole inbox";
    if (scope === "tenant:") return "messages with no tenant";
    return scope.startsWith("tenant:")
        ? ["the tenant ", h("bdi", scope.slice("tenant:".length))]
        : "a worker";
}

export const RETRY = {
    route: "dead-letters/retry",
    verb: "Retry",
    past: "Retried",
    noun: "dead letter",
    question: (plan) => `Retry ${count(plan.count, "dead letter")}?`,
    explain: (plan, extra) => [
        h(
            "p",
            plan.count === 1
                ? "It waits for a worker again, with a fresh budget of attempts."
                : "They wait for a worker again, with a fresh budget of attempts. " +
                      "Letters that die from now on are not included.",
        ),
        plan.invalid > 0 &&
            h(
                "p",
                `That leaves ${count(plan.invalid, "invalid letter")}, which ` +
                    "can only be edited or purged.",
            ),
        plan.count > 1 && spreadChoice(extra),
    ],
    nothing: (plan) =>
        plan.invalid
            ? "An invalid letter must be edited before it can run."
            : "No such dead letter is there now.",
};

export const PURGE = {
    route: "dead-letters/purge",
    verb: "Purge",
    past: "Purged",
    noun: "dead letter",
    button: "danger",
    question: (plan) => `Purge ${count(plan.count, "dead letter")}?`,
    explain: () =>
        h(
            "p",
            h("strong", "This cannot be undone."),
            " Payloads, headers and errors " +
                "are deleted, and blocked keys go on. Each id stays reserved until it is pruned.",
        ),
    nothing: () => "No such dead letter is there now.",
};

export const RELEASE = {
    route: "messages/cancel",
    fixed: { state: "dead" },
    verb: "Release key",
    past: "Released",
    noun: "key",
    question: () => "Release this letter's key?",
    explain: () =>
        h(
            "p",
            "The later messages of the key then run without this one, which stays a " +
                "dead letter. If you retry it afterwards, it runs behind them.",
        ),
    nothing: movedOn,
};

export const CANCEL = {
    route: "messages/cancel",
    fixed: { state: WAITING },
    verb: "Cancel message",
    past: "Cancelled",
    noun: "message",
    button: "danger",
    question: () => "Cancel this message?",
    explain: () =>
        h("p", "It becomes a dead letter, which you can retry. Its key goes on without it."),
    nothing: movedOn,
};

export const STOP = {
    ...CANCEL,
    fixed: { state: [...WAITING, "leased"], running: true, timeout: "20s" },
    verb: "Stop and cancel",
    question: () => "Stop this message's handler?",
    explain: () =>
        h(
            "p",
            "The handler is stopped wherever it has got to, and the message becomes a " +
                "dead letter, which you can retry.",
        ),
};

export const REPLAY = {
    route: "messages/replay",
    verb: "Replay",
    past: "Replayed",
    noun: "message",
    question: () => "Run this message again?",
    explain: () =>
        h(
            "p",
            "It runs under the same id, at the back of its key, and its result is " +
                "dropped. What it sends is still de-duplicated.",
        ),
    nothing: () => "The message is no longer finished, or its payload is gone.",
};

export const WAKE = {
    route: "messages/wake",
    whenApplied: { hold: "none" },
    verb: "Wake",
    past: "Woke",
    noun: "message",
    question: ({ count: messages, holds }) => {
        const parts = [
            messages && `wake ${count(messages, "message")}`,
            holds.size && `end ${count(holds.size, "hold")}`,
        ];
        return `${capital(parts.filter(Boolean).join(" and "))}?`;
    },
    explain: (plan) => [
        plan.count > 0 && h("p", "What is woken is due now, in the order of its key."),
        plan.holds.size > 0 &&
            h(
                "p",
                "This ends the hold on ",
                listSome([...plan.holds].sort().map(nameHold)),
                ". When a hold ends, one message goes first.",
            ),
    ],
    nothing: () => "Nothing is waiting for a retry or a hold.",
};

export const RUN_NOW = {
    ...WAKE,
    fixed: { state: "scheduled" },
    nothing: movedOn,
};
