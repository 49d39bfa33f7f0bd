// What is around every view: the bar at the top, which says whether the view is up to date.

import { notices } from "../actions/act.js";
import { needsToken } from "../core/api.js";
import { h } from "../core/dom.js";
import { freshness } from "../core/feed.js";
import { age, timeOfDay } from "../core/format.js";
import { go, href } from "../core/router.js";

const FRESH_MS = 8000;

function sectionOf(place) {
    if (place.pattern === "/search") return "search";
    return place.pattern?.includes("/dead") ? "dead" : "";
}

function navigation(place) {
    const sections = { "": "Inboxes", dead: "Dead letters", search: "Search" };
    return h(
        "nav",
        { "aria-label": "Sections" },
        Object.entries(sections).map(([path, label]) =>
            h(
                "a",
                { href: `#/${path}`, "aria-current": sectionOf(place) === path && "true" },
                label,
            ),
        ),
    );
}

function quickSearch() {
    const onsubmit = (event) => {
        const input = event.target.elements[0];
        event.preventDefault();
        go(href(["search"], { q: input.value.trim() }));
        input.value = "";
        input.blur();
    };
    return h(
        "form.quick",
        { role: "search", onsubmit },
        h("input", {
            type: "search",
            "aria-label": "Find a message",
            placeholder: "Find a message",
            "aria-keyshortcuts": "/",
        }),
        h("kbd", { "aria-hidden": "true" }, "/"),
    );
}

function pulse({ problem, seenAt }) {
    if (problem) return h("span.pulse.bad", "Not live");
    if (Date.now() - seenAt > FRESH_MS) {
        return h(
            "span.pulse.warn",
            { title: "This view takes long to read, so it is read less often." },
            `${age((Date.now() - seenAt) / 1000)} old`,
        );
    }
    return h("span.pulse", { class: seenAt ? "good" : null }, seenAt ? timeOfDay(seenAt) : "");
}

function outage({ problem, seenAt }) {
    const lead = seenAt ? `Not up to date since ${timeOfDay(seenAt)}.` : "Nothing can be shown.";
    return h("p.outage", h("strong", lead), ` ${problem} Trying again.`);
}

function bar(place, state) {
    const skip = () => document.querySelector("main").focus();
    return h(
        "div.bar",
        h("button.skip", { onclick: skip }, "Skip to the view"),
        h("a.brand", { href: "#/", tabindex: -1 }, h("img", { src: "icon.svg", alt: "" }), "inbox"),
        navigation(place),
        sectionOf(place) !== "search" && quickSearch(),
        pulse(state),
    );
}

export function frame(place, main) {
    const state = needsToken() ? {} : freshness();
    return [
        h("header", bar(place, state), h("div", { role: "alert" }, state.problem && outage(state))),
        h("div.view", { class: state.problem ? "stale" : null }, main),
        notices(),
    ];
}

// The key "/" leads to the search.
addEventListener("keydown", (event) => {
    const isTyping = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
    if (event.key !== "/" || event.ctrlKey || event.metaKey || isTyping) return;
    const input = document.querySelector("[role=search] input");
    event.preventDefault();
    if (input?.checkVisibility()) input.focus();
    else go("#/search");
});
