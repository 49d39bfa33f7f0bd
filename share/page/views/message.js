// One message: its state, history, payload, result and conflicts, and what can be done to it.

import { actionButton } from "../actions/act.js";
import { change } from "../actions/change.js";
import { CANCEL, RELEASE, REPLAY, RUN_NOW, STOP, WAKE } from "../actions/kinds.js";
import { nameMessages, purgeLetters, retryLetters } from "../actions/letters.js";
import { getMessages } from "../core/api.js";
import { h } from "../core/dom.js";
import { getBrief, getEnvelope } from "../core/envelope.js";
import { Feed } from "../core/feed.js";
import { href } from "../core/router.js";
import {
    ago,
    badge,
    card,
    deadTrail,
    facts,
    fullTime,
    heading,
    inboxHref,
    inboxTrail,
    messageHref,
} from "../parts/common.js";
import { payloadCard } from "../parts/payload.js";
import { REASONS } from "../parts/reasons.js";

const ERRORS_KEPT = 20;
const MOST_RELATIVES = 100;

const STATES = {
    ready: "It is due, and waits for a worker.",
    scheduled: "It is not due yet.",
    blocked: "It waits behind another message of its key.",
    leased: "A worker has it.",
    retrying: "It failed, and will run again.",
    done: "Its handler succeeded.",
};

// What a message's time `at` is the time of.
const MOMENTS = {
    ready: "Fell due",
    scheduled: "Falls due",
    retrying: "Runs again",
    done: "Done",
    dead: "Died",
    removed: "Removed",
};

function buttons(message) {
    const { inbox, seq, state } = message;
    const button = (label, kind, options) =>
        actionButton(
            label,
            () => change(kind, [{ inbox, seq }], () => nameMessages([message])),
            options,
        );
    if (state === "dead") {
        return [
            message.reason !== "invalid" &&
                actionButton("Retry", () => retryLetters([message]), { kind: "primary" }),
            h("a.button", { href: messageHref(message, "edit") }, "Edit and retry"),
            message.holds_key && button("Release key", RELEASE),
            actionButton("Purge", () => purgeLetters([message]), { kind: "risky" }),
        ];
    }
    if (state === "done" || state === "removed")
        return message.has_payload && button("Replay", REPLAY);
    if (state === "leased") return button("Stop and cancel", STOP, { kind: "risky" });
    return [
        state === "retrying" && button("Wake", WAKE),
        state === "scheduled" && button("Wake", RUN_NOW),
        button("Cancel", CANCEL, { kind: "risky" }),
    ];
}

function explanation(message) {
    return h(
        "p.verdict",
        REASONS[message.reason] ?? STATES[message.state],
        message.holds_key && " It blocks its key, so no later message of that key runs.",
        !message.has_payload && message.state === "done" && " Its payload has been pruned.",
    );
}

function event(tone, title, time, detail) {
    return h(
        "li",
        { class: tone },
        h("div", h("strong", title), time && h("span", fullTime(time))),
        detail,
    );
}

function historyCard(message, errors) {
    const tones = { done: "good", dead: "bad" };
    return card(
        "History",
        errors.length >= ERRORS_KEPT &&
            h("span.quiet", `The latest ${ERRORS_KEPT} errors are kept`),
        h(
            "ol.history",
            event("info", "Accepted", message.accepted_at),
            errors.map(({ attempt, at, error }) =>
                event(
                    "warn",
                    attempt ? `Attempt ${attempt}` : "On arrival",
                    at,
                    h("pre.error", error),
                ),
            ),
            message.state === "leased" &&
                event("info", `Attempt ${message.attempt} is with a worker`),
            MOMENTS[message.state] &&
                event(tones[message.state], MOMENTS[message.state], message.at),
        ),
    );
}

function detailsCard({ inbox }, fields) {
    const text = (name) => fields[name] && h("code", fields[name]);
    const link = (name, parameters) =>
        fields[name] && h("a", { href: href(["search"], parameters) }, text(name));
    const time = (name) => fields[name] && fullTime(fields[name]);
    return card(
        "Details",
        null,
        facts([
            ["Type", text("type")],
            ["Version", text("version")],
            ["Tenant", link("tenant", { inbox, tenant: fields.tenant })],
            ["Key", link("key", { q: fields.key, by: "key", inbox, tenant: fields.tenant })],
            [
                "Correlation id",
                link("correlation_id", { q: fields.correlation_id, by: "correlation_id" }),
            ],
            ["Caused by", link("causation_id", { q: fields.causation_id, by: "id" })],
            ["Attempts", fields.attempt],
            ["Priority", fields.priority],
            ["Not before", time("visible_at")],
            ["Expires", time("expires_at")],
            ["Supersedes", fields.supersede],
            ["Content type", text("content_type")],
            ["Traceparent", text("traceparent")],
            ["Tracestate", text("tracestate")],
            ["Seq", fields.seq],
        ]),
    );
}

// The other messages that came with the same id: the first, which stands, and its conflicts.
async function getRelatives(message, signal) {
    const { inbox, tenant, seq } = message;
    const id = message.claimed_id ?? message.id;
    const { messages, hasMore } = await getMessages({ inbox, tenant, id }, MOST_RELATIVES, signal);
    return {
        id,
        hasMore,
        messages: messages.filter((other) => other.tenant === tenant && other.seq !== seq),
    };
}

function relativeItem(other, id) {
    const kind = other.claimed_id ? "A conflict" : "An invalid input";
    const role = other.id === id ? "The first message, which stands" : kind;
    return h(
        "li",
        { key: other.seq },
        h("a", { href: messageHref(other) }, role),
        badge(other.state),
        h("span.quiet", "accepted ", ago(other.accepted_at)),
    );
}

function conflictsCard({ id, messages, hasMore }) {
    const items = messages.map((other) => relativeItem(other, id));
    const search = h("a", { href: href(["search"], { q: id, by: "id" }) }, "There may be more.");
    if (!items.length) return null;
    return card(
        "Conflicts",
        h("span.quiet", "Others that came with the id ", h("code", id)),
        h("ul.relatives", items),
        hasMore && h("p.none", search),
    );
}

function trailOf({ inbox, group }) {
    if (!group) return inboxTrail(inbox);
    return [...deadTrail(inbox), ["Its group", inboxHref(inbox, "dead", group)]];
}

// The payload may be large, so it is read again only when the message has changed.
async function getContent(message, before, signal) {
    if (JSON.stringify(before?.message) === JSON.stringify(message)) return before.content;
    const { fields, errors, ...payloads } = await getEnvelope(message.inbox, message.seq, signal);
    const titles = {
        result: "Result",
        payload: "Payload",
        original: "First payload",
        headers: "Headers",
    };
    const cards = Object.entries(titles).map(([name, title]) =>
        payloadCard(title, payloads[name], `${name}-${message.seq}`),
    );
    return { fields, errors, cards };
}

export function messageView({ inbox, seq }) {
    const feed = new Feed(async (signal, before) => {
        const message = await getBrief(inbox, seq, signal);
        const [content, relatives] = await Promise.all([
            getContent(message, before, signal),
            getRelatives(message, signal),
        ]);
        return { message, content, relatives };
    });

    function draw() {
        const { message, content, relatives } = feed.value;
        const story = [
            historyCard(message, content.errors),
            conflictsCard(relatives),
            detailsCard(message, content.fields),
        ];
        return [
            heading(
                trailOf(message),
                h("code", message.id),
                badge(message.state),
                h("div.buttons", buttons(message)),
            ),
            explanation(message),
            h("div.columns.halves", h("div", story), h("div", content.cards)),
        ];
    }

    return { feeds: [feed], title: () => feed.value.message.id, draw };
}
