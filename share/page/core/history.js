// The last hour of each inbox, which the server keeps, as lines for graphs.

import { get } from "./api.js";
import { Feed } from "./feed.js";

const HOUR = 3600;
const SHORTEST_SPAN = 120;
const GAP_SECONDS = 45; // between looks that are further apart, nothing is known
const FIGURES = ["waiting", "leased", "dead", "accepted", "succeeded", "failed"];

function sampleOf([from, to, ...figures]) {
    return { from, to, ...Object.fromEntries(FIGURES.map((name, i) => [name, figures[i]])) };
}

// After the first request, only what is new is asked for. A server that has restarted knows less
// than we do, and what we have is kept.
export function historyFeed(inbox) {
    return new Feed(
        async (signal, before) => {
            const { now, inboxes } = await get(
                "history",
                { inbox, after: before && before.now - 1 },
                signal,
            );
            const samples = new Map(
                inboxes.map((each) => {
                    const added = each.samples.map(sampleOf);
                    const kept = (before?.samples.get(each.inbox) ?? []).filter(
                        (sample) =>
                            sample.to > now - HOUR && sample.to < (added[0]?.from ?? Infinity),
                    );
                    return [each.inbox, [...kept, ...added]];
                }),
            );
            const began = Math.min(
                now,
                ...[...samples.values()].map(([first]) => first?.from ?? now),
            );
            return { now, began, samples, receivedAt: Date.now() };
        },
        { everyMs: 10000, isAside: true },
    );
}

function liveSample(status, time) {
    const waiting = status.ready + status.scheduled + status.blocked + status.retrying;
    return {
        ...status.counters,
        from: time,
        to: time,
        waiting,
        leased: status.leased,
        dead: status.dead,
    };
}

// The samples of one inbox, up to its `status`, which was seen at `seenAt` by the browser's clock.
// All timelines of one history have the same `start` and `end`.
export function timeline(history, status, seenAt) {
    const end = history.now + Math.max(seenAt - history.receivedAt, 0) / 1000;
    const start = Math.max(end - HOUR, Math.min(history.began, end - SHORTEST_SPAN));
    const samples = history.samples.get(status.inbox) ?? [];
    return { start, end, samples: [...samples, liveSample(status, end)] };
}

// Whether any message has succeeded in the last minute.
export function isActive({ end, samples }) {
    return samples.find((sample) => sample.to > end - 60).succeeded < samples.at(-1).succeeded;
}

// A line is an array of [time, value], with null for a gap.
export function depthLine({ start, samples }, figure) {
    return samples.flatMap((sample, i) => [
        ...(i && sample.from - samples[i - 1].to > GAP_SECONDS ? [null] : []),
        [Math.max(sample.from, start), sample[figure]],
        ...(sample.to > sample.from ? [[Math.max(sample.to, start), sample[figure]]] : []),
    ]);
}

// How fast a counter rose, in a second. Times are whole seconds, so a short step says too little.
export function rateLine({ start, samples }, figure) {
    return samples.flatMap((sample, i) => {
        const before = samples[i - 1];
        const seconds = before ? sample.from - before.to : 0;
        const rise = before ? sample[figure] - before[figure] : 0;
        const isKnown = seconds <= GAP_SECONDS && rise >= 0;
        const step = seconds < 5 ? [] : [isKnown ? [sample.from, rise / seconds] : null];
        const rest =
            sample.to > sample.from
                ? [
                      [Math.min(sample.from + 10, sample.to), 0],
                      [sample.to, 0],
                  ]
                : [];
        return [...step, ...rest].map((point) => point && [Math.max(point[0], start), point[1]]);
    });
}
