// One search. It asks in short requests, so that it can show its progress and be stopped.

import { get, inParts } from "./api.js";
import { redraw } from "./redraw.js";

const AGAIN_MS = 2000;

export class Finder {
    found = new Map(); // by seq, in brief, in the order found
    searched = 0; // the share of all messages that the present query has been through
    beganAt = Date.now();
    failure = null;
    isRefused = false; // the failure is the search's own, so it is not repeated

    #queries;
    #after = 0;
    #running = null;

    // Each query is a set of parameters. Their matches are listed in turn, and each only once.
    constructor(queries) {
        this.#queries = [...queries];
    }

    get isRunning() {
        return this.#running !== null;
    }

    get isComplete() {
        return this.#queries.length === 0;
    }

    stop() {
        this.#running?.abort();
        this.#running = null;
        redraw();
    }

    // Go on until `most` are found, or all.
    async run(most) {
        this.stop();
        const { signal } = this.#running = new AbortController();
        while (!this.isComplete && !this.isRefused && this.found.size < most) {
            await this.#step(most - this.found.size, signal).catch((error) => this.#fail(error, signal));
            if (signal.aborted) return;
            redraw();
        }
        this.stop();
    }

    async #step(room, signal) {
        const parameters = { brief: true, within: "500ms", limit: Math.min(room, 1000), after: this.#after };
        const page = await get("messages", { ...this.#queries[0], ...parameters }, signal);
        page.messages.forEach((message) => this.found.set(message.seq, message));
        if (page.next === null) this.#queries.shift();
        this.#after = page.next ?? 0;
        this.searched = page.searched ?? 0;
        this.failure = null;
    }

    async #fail(error, signal) {
        if (signal.aborted) return;
        this.failure = error.message;
        this.isRefused = error.status === 400 || error.status === 404;
        redraw();
        if (!this.isRefused) await new Promise((resolve) => setTimeout(resolve, AGAIN_MS));
    }

    // Bring what was found up to date. A message that has been pruned is dropped.
    async refresh(signal) {
        for (const seq of inParts([...this.found.keys()])) {
            const gone = new Set(seq);
            for (let after = 0; after !== null;) {
                const page = await get("messages", { seq, brief: true, limit: 1000, after }, signal);
                for (const message of page.messages) {
                    this.found.set(message.seq, message);
                    gone.delete(message.seq);
                }
                after = page.next;
            }
            gone.forEach((each) => this.found.delete(each));
        }
    }
}
