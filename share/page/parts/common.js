// Small pieces that many views use.

import { now } from "../core/api.js";
import { button, h } from "../core/dom.js";
import { age, dateAndTime, number } from "../core/format.js";
import { href } from "../core/router.js";

const TONES = {
    running: "good",
    done: "good",
    leased: "info",
    ready: "info",
    paused: "warn",
    draining: "warn",
    retrying: "warn",
    blocked: "warn",
    dead: "bad",
};

const DEPTHS = {
    ready: ">Ready",
    scheduled: ">Sched.",
    blocked: ">Blocked",
    leased: ">Leased",
    retrying: ">Retrying",
    dead: ">Dead",
};

// The columns of depthCells().
export const DEPTH_COLUMNS = [...Object.values(DEPTHS), ">Oldest"];

export function inboxHref(inbox, ...rest) {
    return href(["inboxes", inbox, ...rest]);
}

export function messageHref({ inbox, seq }, ...rest) {
    return inboxHref(inbox, "messages", seq, ...rest);
}

// Where the messages of one state are listed.
export function stateHref(inbox, state, tenant) {
    return state === "dead" && !tenant
        ? inboxHref(inbox, "dead")
        : href(["search"], { inbox, state, tenant });
}

export function badge(state, label = state) {
    return h("span.badge", { class: TONES[state] }, label);
}

export function ago(time) {
    const seconds = (now() - Date.parse(time)) / 1000;
    return h(
        "time",
        { datetime: time, title: dateAndTime(Date.parse(time)) },
        seconds < -1 ? `in ${age(-seconds)}` : `${age(seconds)} ago`,
    );
}

export function fullTime(time) {
    return [
        h("time", { datetime: time, title: time }, dateAndTime(Date.parse(time))),
        " ",
        h("span.quiet", "(", ago(time), ")"),
    ];
}

// The age of the oldest unfinished message of an inbox or a tenant, or null if none is due.
export function oldestAge({ ready, oldest_unfinished_seconds: seconds }) {
    return ready || seconds ? age(seconds) : null;
}

// `trail` has the [label, href] of each view above this one.
export function heading(trail, title, ...rest) {
    return h(
        "div.heading",
        trail.length > 0 &&
            h(
                "nav.trail",
                { "aria-label": "Trail" },
                trail.map(([label, target]) => h("a", { href: target }, h("bdi", label))),
            ),
        h("div.title", h("h1", { tabindex: -1 }, title), rest),
    );
}

export function inboxTrail(inbox) {
    return [
        ["Inboxes", "#/"],
        [inbox, inboxHref(inbox)],
    ];
}

export function deadTrail(inbox) {
    return [...inboxTrail(inbox), ["Dead letters", inboxHref(inbox, "dead")]];
}

// A card with no title. It takes the focus if what has that in it goes away.
export function panel(...content) {
    return h("section.card", { tabindex: -1 }, content);
}

export function card(title, tools, ...content) {
    return h(
        "section.card",
        { key: title, tabindex: -1 },
        h("div.card-head", h("h2", title), tools),
        content,
    );
}

// A name that begins with ">" is that of a column of numbers.
export function table(kind, names, rows) {
    const heads = names.map((name) =>
        name[0] === ">" ? h("th.number", name.slice(1)) : h("th", name),
    );
    return h("table", { class: kind, role: "table" }, h("thead", h("tr", heads)), h("tbody", rows));
}

function figure(value) {
    return typeof value === "number" ? number(value) : (value ?? "–");
}

// On a narrow screen the label follows the value, and a cell with nothing in it is left out.
export function numberCell(label, value, target, tone) {
    const text = figure(value);
    return h(
        "td.number",
        { "data-label": label, class: value ? tone : "zero" },
        value && target ? h("a", { href: target }, text) : text,
    );
}

// The depths of an inbox or a tenant. `targetOf` gives a state's link, if any, and `tones` its tone.
export function depthCells(row, targetOf, tones) {
    return [
        Object.keys(DEPTHS).map((state) =>
            numberCell(state, row[state], targetOf(state), tones[state]),
        ),
        numberCell("oldest", oldestAge(row)),
    ];
}

export function facts(pairs) {
    return h(
        "dl.facts",
        pairs
            .filter(([, value]) => value !== undefined && value !== null)
            .map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value))),
    );
}

export function tile(label, value, target, tone) {
    return h(
        target ? "a.tile" : "div.tile",
        { key: label, href: target, class: value ? tone : "zero" },
        h("span.label", label),
        h("span.value", figure(value)),
    );
}

export function moreButton(onclick) {
    return button("Show more", onclick, { class: "more" });
}
