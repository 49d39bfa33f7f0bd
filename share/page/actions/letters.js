// Retry and purge, for a group of dead letters or for some that are named.

import { h } from "../core/dom.js";
import { listSome } from "../core/format.js";
import { actionButton } from "./act.js";
import { change, targetsOf } from "./change.js";
import { PURGE, RETRY } from "./kinds.js";

// Why the operator might not want letters of these reasons to run.
const DOUBTS = {
    conflict:
        "A conflict came with the id of an earlier message, and may be a copy of it that was " +
        "sent again. It would run as well, under an id of its own.",
    cancelled: "A cancelled message was stopped on purpose.",
};

// The reasons of the letters that died of a failure.
const FAILURES = ["attempts", "rejected", "crashed", "unknown_type", "hook"];

export function doubtsAbout(reasons) {
    return [...new Set(reasons)].map((reason) => DOUBTS[reason] && h("p.warning", DOUBTS[reason]));
}

function describe(what, ...where) {
    return h(
        "p.about",
        what,
        h(
            "span.quiet",
            where.map((part, i) => [i > 0 && " · ", h("bdi", part)]),
        ),
    );
}

export function nameMessages(messages) {
    return describe(
        listSome(messages.map(({ id }) => h("code", id))),
        ...new Set(messages.map(({ inbox }) => inbox)),
    );
}

function plannedOf(letters, plan) {
    const seqs = new Set(plan.targets.flatMap((target) => target.seqs));
    return letters.filter((letter) => seqs.has(letter.seq));
}

export function retryLetters(letters) {
    return change(RETRY, targetsOf(letters), (plan) => {
        const planned = plannedOf(letters, plan);
        return [nameMessages(planned), doubtsAbout(planned.map((letter) => letter.reason))];
    });
}

export function purgeLetters(letters) {
    return change(PURGE, targetsOf(letters), (plan) => nameMessages(plannedOf(letters, plan)));
}

// The reason is given too, since a retry takes conflicts only when they are asked for. The error is
// the plan's, since a letter that has joined the group since it was drawn may have changed that.
export function groupButtons({ inbox, group, reason, type }) {
    const targets = [{ inbox, group, reason }];
    const about = ({ errors }) =>
        describe(
            errors.size ? listSome([...errors].map((error) => h("code", error))) : "No error",
            ...[inbox, reason, type].filter((part) => part !== null),
        );
    return [
        reason !== "invalid" &&
            actionButton("Retry group", () =>
                change(RETRY, targets, (plan) => [about(plan), doubtsAbout([reason])]),
            ),
        actionButton("Purge group", () => change(PURGE, targets, about), { kind: "risky" }),
    ];
}

// Unless the groups are known to be all that there are, there may be failures among the rest.
export function retryAllButton(inbox, groups, areAll) {
    const about = () =>
        describe(
            "Every dead letter that failed. Cancelled messages, " +
                "invalid inputs and conflicts are left.",
            inbox,
        );
    return actionButton(
        "Retry all failures",
        () => change(RETRY, [{ inbox, reason: FAILURES }], about),
        { isOff: areAll && !groups.some((group) => FAILURES.includes(group.reason)) },
    );
}
