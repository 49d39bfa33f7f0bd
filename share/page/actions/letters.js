// Retry and purge, for a group of dead letters or for some that are named.

import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { actionButton } from "./act.js";
import { change, targetsOf } from "./change.js";
import { PURGE, RETRY } from "./kinds.js";

const MOST_NAMED = 5;

// Why the operator might not want letters of these reasons to run.
const DOUBTS = {
    conflict: "A conflict came with the id of an earlier message, and may be a copy of it that was " +
        "sent again. It would run as well, under an id of its own.",
    cancelled: "A cancelled message was stopped on purpose.",
};

// The reasons of the letters that died of a failure.
const FAILURES = ["attempts", "rejected", "crashed", "unknown_type", "hook"];

export function doubtsAbout(reasons) {
    return [...new Set(reasons)].map((reason) => DOUBTS[reason] && h("p.warning", DOUBTS[reason]));
}

export function nameMessages(messages) {
    const others = messages.length - MOST_NAMED;
    return h("p.about", messages.slice(0, MOST_NAMED).map(({ id }, i) => [i > 0 && ", ", h("code", id)]),
        others > 0 && ` and ${number(others)} more`);
}

export function retryLetters(letters) {
    return change(RETRY, targetsOf(letters),
        [nameMessages(letters), doubtsAbout(letters.map((letter) => letter.reason))]);
}

export function purgeLetters(letters) {
    return change(PURGE, targetsOf(letters), nameMessages(letters));
}

// The reason is given too, since a retry takes conflicts only when they are asked for.
export function groupButtons({ inbox, group, reason, type, error }) {
    const targets = [{ inbox, group, reason }];
    const about = h("p.about", h("code", error ?? "No error"), h("span.quiet",
        h("bdi", inbox), ` · ${reason}`, type !== null && [" · ", h("bdi", type)]));
    return [
        reason !== "invalid" &&
            actionButton("Retry group", () => change(RETRY, targets, [about, doubtsAbout([reason])])),
        actionButton("Purge group", () => change(PURGE, targets, about), { kind: "risky" }),
    ];
}

export function retryAllButton(inbox, groups) {
    const about = h("p.about", "Every letter of ", h("bdi", inbox), " that died of a failure. " +
        "Cancelled and invalid letters, and conflicts, are left.");
    return actionButton("Retry all failures", () => change(RETRY, [{ inbox, reason: FAILURES }], about),
        { isOff: !groups.some((group) => FAILURES.includes(group.reason)) });
}
