// What is wrong with an inbox, in a few words for each cause, the worst first.

import { age, capital, count, number, sentence } from "../core/format.js";

export const STUCK = 3;
const FAILING = 2;
export const NOTABLE = 1;
export const TONES = { [STUCK]: "bad", [FAILING]: "warn", [NOTABLE]: "info" };

// Between the runs of cron, ready messages have no worker, and that is as it should be.
const UNSERVED_SECONDS = 60;
const OLD_SECONDS = 300;

// As in the alert InboxIngesterGone.
const INGESTER_GONE_SECONDS = 600;
const INGESTER_RETIRED_SECONDS = 86400;

function unserved(status) {
    return status.oldest_ready_seconds > UNSERVED_SECONDS ? STUCK : FAILING;
}

// For each cause that inbox-stat(1) names: its rank and its words. A detail follows where the
// server's would send the operator to a command, for what a button here does.
const CAUSES = {
    no_worker: (status) => [unserved(status), "No worker is running"],
    other_tenant: (status) => [unserved(status), "A tenant has no worker"],
    lease_expired: () => [STUCK, "A worker died with messages"],
    behind: (status, isActive) => [isActive ? FAILING : STUCK, "The workers are behind"],
    held_key: (status) => [
        status.blocked ? STUCK : FAILING,
        status.held_keys === 1
            ? "A dead letter blocks its key"
            : `${number(status.held_keys)} keys are blocked`,
        "No later message of a blocked key runs. Retry or purge its dead " +
            "letter, or open that and release the key.",
    ],
    held: () => [STUCK, "A handler holds the inbox"],
    tenant_held: () => [FAILING, "A tenant is held"],
    worker_held: () => [FAILING, "A worker is held"],
    paused: () => [FAILING, "Paused", "Nothing starts until the inbox is resumed."],
    draining: () => [NOTABLE, "Draining"],
    tenant_paused: () => [FAILING, "A tenant is paused"],
    retrying: (status) => [FAILING, `${number(status.retrying)} retrying`],
    snoozed: () => [FAILING, "Snoozed with an error"],
    refused: () => [FAILING, "Webhooks were refused"],
    blocked_key: () => [NOTABLE, "A key is blocked"],
    concurrency: () => [NOTABLE, "At its concurrency limit"],
    rate: () => [NOTABLE, "At its rate limit"],
    tenant_concurrency: () => [NOTABLE, "A tenant is at its limit"],
    tenant_rate: () => [NOTABLE, "A tenant is at its limit"],
};

function namedTroubles(status, isActive) {
    return status.stuck
        .filter(({ cause }) => cause !== "vacuum_held")
        .map(({ cause, text }) => {
            const [rank, words, detail = sentence(text)] = CAUSES[cause]?.(status, isActive) ?? [
                FAILING,
                capital(cause),
            ];
            return { cause, rank, words, detail };
        });
}

// Each has a `cause`, a `rank`, its `words` and a sentence of `detail`. An inbox `isActive` if
// messages have lately succeeded.
export function troublesOf(status, isActive) {
    const troubles = namedTroubles(status, isActive);
    const oldest = status.oldest_unfinished_seconds;
    const silence = status.ingester_last_seen_seconds;
    if (oldest > OLD_SECONDS && troubles.every(({ rank }) => rank === NOTABLE)) {
        troubles.push({
            cause: "old",
            rank: troubles.length || isActive ? FAILING : STUCK,
            words: `Unfinished for ${age(oldest)}`,
            detail: "A message has been due for that long without ending.",
        });
    }
    if (status.dead) {
        troubles.push({
            cause: "dead",
            rank: FAILING,
            words: count(status.dead, "dead letter"),
            detail: "No worker runs a dead letter until you retry it.",
        });
    }
    if (silence > INGESTER_GONE_SECONDS && silence < INGESTER_RETIRED_SECONDS) {
        troubles.push({
            cause: "silent",
            rank: FAILING,
            words: `No ingester for ${age(silence)}`,
            detail: "The ingester has stopped, or its source is failing.",
        });
    }
    return troubles.sort((one, other) => other.rank - one.rank);
}

// The one trouble that is the whole database's, as a sentence.
export function databaseTrouble(status) {
    const held = status?.stuck.find(({ cause }) => cause === "vacuum_held");
    return held && sentence(held.text);
}
