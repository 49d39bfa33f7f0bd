// One search. It asks in short requests, so that it can show its progress and be stopped.

import { get, getMessages, inParts } from "./api.js";
import { redraw } from "./redraw.js";

const AGAIN_MS = 2000;
const QUICK_MS = 1000;

export class Finder {
    found = new Map(); // by seq, in brief, in the order found
    searched = 0; // the share of all messages that the present query has been through
    beganAt = Date.now();
    failure = null;
    isRefused = false; // the failure is the search's own, so it is not repeated

    #queries;
    #finished = 0; // how many of them
    #after = 0;
    #most = 0;
    #spentMs = 0;
    #running = null;

    // Each query is a set of parameters. Their matches are listed in turn, and each only once.
    constructor(queries) {
        this.#queries = queries;
    }

    get isRunning() {
        return this.#running !== null;
    }

    get isComplete() {
        return this.#finished === this.#queries.length;
    }

    // Whether it has found all that it was asked for.
    get isSatisfied() {
        return this.isComplete || this.found.size >= this.#most;
    }

    // A quick search is made anew at each refresh.
    get isLive() {
        return this.isSatisfied && this.#spentMs < QUICK_MS;
    }

    stop() {
        this.#running?.abort();
        this.#running = null;
        redraw();
    }

    // Go on until `most` are found, or all.
    async run(most) {
        this.stop();
        const { signal } = (this.#running = new AbortController());
        this.#most = most;
        while (!this.isSatisfied && !this.isRefused) {
            await this.#step(signal).catch((error) => this.#fail(error, signal));
            if (signal.aborted) return;
            redraw();
        }
        this.stop();
    }

    async #step(signal) {
        const askedAt = Date.now();
        const room = this.#most - this.found.size;
        const parameters = {
            brief: true,
            within: "500ms",
            limit: Math.min(room, 1000),
            after: this.#after,
        };
        const page = await get(
            "messages",
            { ...this.#queries[this.#finished], ...parameters },
            signal,
        );
        page.messages.forEach((message) => this.found.set(message.seq, message));
        if (page.next === null) this.#finished++;
        this.#after = page.next ?? 0;
        this.searched = page.searched ?? 0;
        this.#spentMs += Date.now() - askedAt;
        this.failure = null;
    }

    async #fail(error, signal) {
        if (signal.aborted) return;
        this.failure = error.message;
        this.isRefused = error.isRefusal;
        redraw();
        if (!this.isRefused) await new Promise((resolve) => setTimeout(resolve, AGAIN_MS));
    }

    // Returns a finder with what is there now: this one, or one that takes its place.
    async refresh(signal) {
        if (this.isLive) {
            const again = new Finder(this.#queries);
            again.#most = this.#most;
            while (!again.isSatisfied && again.#spentMs < QUICK_MS) await again.#step(signal);
            if (again.isSatisfied && again.#most === this.#most) return again;
            this.#spentMs = Math.max(this.#spentMs, again.#spentMs);
        }
        await this.#refreshFound(signal);
        return this;
    }

    // A message that has been pruned is dropped.
    async #refreshFound(signal) {
        for (const seq of inParts([...this.found.keys()])) {
            const { messages } = await getMessages({ seq }, seq.length, signal);
            const gone = new Set(seq);
            for (const message of messages) {
                this.found.set(message.seq, message);
                gone.delete(message.seq);
            }
            gone.forEach((each) => this.found.delete(each));
        }
    }
}
