// A change of messages takes what was confirmed, and no more. A dry run lists the seqs, the
// operator confirms their number, and only those are sent. With dead letters goes the time of the
// last death among them, so that one that has run and died again since is left too.

import { inParts, post } from "../core/api.js";
import { count, number } from "../core/format.js";
import { ask, showProgress, whenDismissed } from "./dialog.js";

const SHOW_PROGRESS_MS = 300;
const HOLDS_IN_A_REQUEST = 8;

async function planTarget(kind, target, plan, signal, onPage) {
    const found = { inbox: target.inbox, seqs: [], until: undefined };
    for (let page = { next: 0 }; !page.complete; onPage()) {
        page = await post(
            kind.route,
            { ...target, ...kind.fixed, dry_run: true, list: true, within: "1s", after: page.next },
            { signal },
        );
        found.seqs = found.seqs.concat(page.seqs);
        if (page.until > (found.until ?? "")) found.until = page.until;
        if (page.error) plan.errors.add(page.error);
        page.holds?.forEach((scope) => plan.holds.add(scope));
        plan.count += page.changed;
        plan.invalid += page.invalid ?? 0;
    }
    plan.targets.push(found);
}

// A plan has the `seqs` of each of its `targets`, and their `count`. That of a group has the
// `errors` that its letters share. That of a wake, which has one target, has the scopes of its
// `holds`.
async function makePlan(kind, targets) {
    const plan = { targets: [], count: 0, invalid: 0, errors: new Set(), holds: new Set() };
    const stopping = new AbortController();
    const stop = () => stopping.abort();
    let isSlow = false;
    const show = () => {
        if (isSlow)
            showProgress("Counting…", `${count(plan.count, kind.noun)} so far.`, undefined, stop);
    };
    const timer = setTimeout(() => {
        isSlow = true;
        show();
    }, SHOW_PROGRESS_MS);
    whenDismissed(stop);
    try {
        for (const target of targets) await planTarget(kind, target, plan, stopping.signal, show);
    } catch (error) {
        throw Object.assign(error, { before: "Nothing was changed.", isHarmless: true });
    } finally {
        clearTimeout(timer);
    }
    return plan;
}

function requestsOf(kind, plan, extra) {
    return plan.targets.flatMap(({ inbox, seqs, until }) => [
        ...inParts(seqs).map((seq) => ({
            inbox,
            seq,
            until,
            ...kind.fixed,
            ...kind.whenApplied,
            ...extra,
        })),
        ...inParts([...plan.holds], HOLDS_IN_A_REQUEST).map((hold) => ({ inbox, hold })),
    ]);
}

async function applyRequest(kind, request, done) {
    for (let page = {}; !page.complete; ) {
        page = await post(kind.route, { ...request, after: page.next });
        done.count += page.changed - (page.too_late ?? 0);
        done.holds += page.holds?.length ?? 0;
    }
}

function describe(kind, { count: messages, holds }) {
    const ended = `ended ${count(holds, "hold")}`;
    return `${kind.past} ${count(messages, kind.noun)}${holds ? ` and ${ended}` : ""}.`;
}

async function apply(kind, plan, extra) {
    const done = { count: 0, holds: 0 };
    const requests = requestsOf(kind, plan, extra);
    let isStopped = false;
    const stop = () => {
        isStopped = true;
        showProgress("Stopping…", "One request is still on its way.", undefined, stop);
    };
    for (const [i, request] of requests.entries()) {
        if (isStopped) return `${describe(kind, done)} You stopped the rest.`;
        showProgress(
            "Working…",
            `${number(done.count)} of ${count(plan.count, kind.noun)}.`,
            i / requests.length,
            stop,
        );
        await applyRequest(kind, request, done).catch((error) => {
            throw Object.assign(error, { before: i > 0 && describe(kind, done) });
        });
    }
    const left = plan.count - done.count;
    if (left <= 0) return describe(kind, done);
    throw new Error(
        `${describe(kind, done)} ${number(left)} had changed meanwhile, and ` +
            `${left === 1 ? "was" : "were"} left alone.`,
    );
}

// `kind` is one of kinds.js. Each target has an inbox, and the parameters that select in it.
// `about` is given the plan, and says in the question which messages they are.
export async function change(kind, targets, about) {
    const plan = await makePlan(kind, targets);
    const extra = {};
    if (!plan.count && !plan.holds.size)
        throw new Error(`Nothing was changed. ${kind.nothing(plan)}`);
    const agreed = await ask(
        kind.question(plan),
        [about(plan), kind.explain(plan, extra)],
        kind.verb,
        kind.button,
    );
    return agreed ? apply(kind, plan, extra) : null;
}

// The `until` that takes dead letters as they were shown, and not if they have died again since.
export function untilAfter(timesOfDeath) {
    const latest = timesOfDeath.reduce((most, time) => Math.max(most, Date.parse(time)), 0);
    return new Date(latest + 1).toISOString();
}

// The targets for dead letters that are shown in brief.
export function targetsOf(messages) {
    return [...Map.groupBy(messages, (message) => message.inbox)].flatMap(([inbox, own]) =>
        inParts(own).map((part) => ({
            inbox,
            seq: part.map((message) => message.seq),
            until: untilAfter(part.map((message) => message.at)),
        })),
    );
}
