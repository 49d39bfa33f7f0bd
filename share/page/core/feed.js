// A feed keeps one value up to date by asking again and again, and knows when it has failed to.

import { get, RequestError } from "./api.js";
import { age } from "./format.js";
import { redraw } from "./redraw.js";

// A slow request is repeated less often, so that it takes a fifth of the time at most.
const REST_FACTOR = 4;
const AGAIN_MS = 2000;

let followed = [];

export class Feed {
    value;
    refusal; // the server's word that there is no such thing; the value is then undefined
    seenAt; // when the request that gave the value was made

    #failure;
    #asking;
    #askedAt;
    #lateAt = 0;
    #spentMs = 0;
    #timer;

    // `load` is given an AbortSignal and the value so far. After `lateMs` it counts as overdue. If
    // it `isAside`, its age is not the view's.
    constructor(load, { everyMs = 2000, lateMs = 5000, isAside = false } = {}) {
        Object.assign(this, { load, everyMs, lateMs, isAside });
    }

    stop() {
        clearTimeout(this.#timer);
        this.#asking?.abort();
        this.#asking = null;
    }

    // An answer that is on its way is dropped, since it may be from before a change.
    async refresh() {
        this.stop();
        const { signal } = (this.#asking = new AbortController());
        const askedAt = (this.#askedAt = Date.now());
        this.#lateAt ||= askedAt + this.lateMs;
        const outcome = await this.load(signal, this.value).then(
            (value) => ({ value }),
            (error) => ({ error }),
        );
        if (signal.aborted) return;
        const restMs = outcome.error ? AGAIN_MS : this.#restAfter(Date.now() - askedAt);
        this.#asking = null;
        this.#lateAt = Date.now() + restMs + this.lateMs;
        this.#timer = setTimeout(() => document.hidden || this.refresh(), restMs);
        this.#take(outcome, askedAt);
        redraw();
    }

    // It takes two slow answers in a row, since one may only have met an outage.
    #restAfter(spentMs) {
        const usualMs = Math.min(spentMs, this.#spentMs);
        this.#spentMs = spentMs;
        return Math.max(this.everyMs, REST_FACTOR * usualMs);
    }

    #take({ value, error }, askedAt) {
        if (error && !(error instanceof RequestError)) reportError(error);
        this.refusal = error?.isRefusal ? error.message : null;
        this.#failure = error?.isRefusal ? null : error?.message;
        if (!this.#failure) Object.assign(this, { value, seenAt: askedAt });
    }

    // Why the value is not up to date, if it is not.
    get problem() {
        const waitedMs = this.#asking ? Date.now() - this.#askedAt : 0;
        if (this.#failure) return this.#failure;
        return waitedMs > 1000 && Date.now() > this.#lateAt
            ? `The server has not answered for ${age(waitedMs / 1000)}.`
            : null;
    }
}

// For a view whose own feed may rightly be slow: a quick one, which notices a server that is
// frozen.
export function heartbeat() {
    return new Feed((signal) => get("messages", { seq: 0, brief: true }, signal));
}

export function refreshAll() {
    return Promise.all(followed.map((feed) => feed.refresh()));
}

// From now on, keep these feeds up to date, and no others.
export function follow(feeds) {
    followed.forEach((feed) => feed.stop());
    followed = feeds;
    refreshAll();
}

// How far the view can be trusted: any `problem`, and the time that its oldest part is from.
export function freshness() {
    const counted = followed.filter((feed) => feed.problem || !feed.isAside);
    return {
        problem: counted.find((feed) => feed.problem)?.problem,
        seenAt: counted.length ? Math.min(...counted.map((feed) => feed.seenAt)) : NaN,
    };
}

document.addEventListener("visibilitychange", () => document.hidden || refreshAll());
