// Finding messages, in one inbox or all, and in any state.

import { get } from "../core/api.js";
import { button, h } from "../core/dom.js";
import { Feed, heartbeat } from "../core/feed.js";
import { Finder } from "../core/finder.js";
import { count, timeOfDay } from "../core/format.js";
import { redraw } from "../core/redraw.js";
import { go, href, setParameters } from "../core/router.js";
import { heading, moreButton, panel } from "../parts/common.js";
import { messageList } from "../parts/list.js";

const PAGE = 100;
const FIELDS = ["q", "by", "inbox", "state", "tenant", "since"];
const WAYS = {
    "": "Anything",
    id: "Id",
    key: "Key",
    correlation_id: "Correlation id",
    contains: "Text",
};
const STATES = ["ready", "scheduled", "blocked", "leased", "retrying", "done", "dead", "removed"];
const PERIODS = {
    "": "At any time",
    "1h": "In the last hour",
    "1d": "In the last day",
    "7d": "In the last week",
};

const HINT =
    "Ids, keys and correlation ids are found at once. Text is looked for in payloads, " +
    "headers, results and errors, from the oldest message on. Case matters.";

// Back finds a search as it was left. A reload begins it again.
const finders = new WeakMap();

// Text is found in ids and keys too, but slowly. So those that have an index go first.
function queriesOf({ q, by, inbox, state, tenant, since }) {
    const filter = { inbox, state, tenant, since };
    if (!q) return Object.values(filter).some(Boolean) ? [filter] : [];
    return Object.keys(WAYS)
        .filter((way) => way && (way === by || !by))
        .map((way) => ({ ...filter, [way]: q }));
}

// A value from the URL that is none of the choices is shown all the same, since it applies.
function choice(label, name, choices, draft) {
    const all = new Map([
        ...choices,
        ...(new Map(choices).has(draft[name]) ? [] : [[draft[name], draft[name]]]),
    ]);
    return h(
        "label.field",
        label,
        h(
            "select",
            { name, value: draft[name], onchange: (event) => (draft[name] = event.target.value) },
            [...all].map(([value, text]) => h("option", { key: value, value }, text)),
        ),
    );
}

function input(label, name, draft, attributes) {
    return h(
        "label.field",
        { class: name },
        label,
        h("input", {
            name,
            type: "search",
            autocomplete: "off",
            spellcheck: "false",
            value: draft[name],
            oninput: (event) => (draft[name] = event.target.value),
            ...attributes,
        }),
    );
}

function form(draft, names, onsubmit, isBlank) {
    return h(
        "form.card.search",
        { role: "search", onsubmit },
        input("Look for", "q", draft, {
            placeholder: "An id, a key, a correlation id or any text",
            "data-focus": isBlank && "",
        }),
        choice("As", "by", Object.entries(WAYS), draft),
        choice(
            "Inbox",
            "inbox",
            [["", "All inboxes"], ...names.map((name) => [name, name])],
            draft,
        ),
        choice(
            "State",
            "state",
            [["", "Any state"], ...STATES.map((state) => [state, state])],
            draft,
        ),
        input("Tenant", "tenant", draft, { placeholder: "Any tenant" }),
        choice("Accepted", "since", Object.entries(PERIODS), draft),
        h("button.primary", "Search"),
    );
}

function outcome(finder) {
    const found = count(finder.found.size, "message");
    const share = `${Math.floor(100 * finder.searched)}%`;
    if (finder.isRunning) {
        return finder.failure
            ? `${finder.failure} Trying again.`
            : `Searching… ${share}, with ${found} so far.`;
    }
    if (finder.isComplete) return finder.found.size ? `Found ${found}.` : "No message matches.";
    if (finder.isSatisfied) return `These are the first ${found}. There may be more.`;
    return `Stopped at ${share}, with ${found}. There may be more.`;
}

function progress(finder, most) {
    const said = h("p", outcome(finder));
    const began = `It began at ${timeOfDay(finder.beganAt)}, and newer matches need a new search.`;
    if (finder.isRefused) return h("p.bad", finder.failure);
    if (finder.isRunning) {
        const bar = h("progress", { value: finder.searched, "aria-label": "Searched" });
        return [said, bar, button("Stop", () => finder.stop())];
    }
    return [
        said,
        !finder.isLive && h("span.quiet", began),
        !finder.isSatisfied && button("Go on", () => finder.run(most)),
    ];
}

export function searchView({ parameters, memory }) {
    const given = Object.fromEntries(FIELDS.map((name) => [name, parameters[name] || undefined]));
    const draft = Object.fromEntries(FIELDS.map((name) => [name, given[name] ?? ""]));
    const isBlank = queriesOf(given).length === 0;
    const most = () => Number(parameters.show) || PAGE;
    const names = new Feed(
        async (signal) => (await get("inboxes", {}, signal)).inboxes.map(({ inbox }) => inbox),
        { everyMs: 30000, isAside: true },
    );
    const results = new Feed(async (signal) => {
        const finder = finders.get(memory);
        const fresh = await finder.refresh(signal);
        if (finders.get(memory) === finder) finders.set(memory, fresh);
        return fresh;
    });

    function begin() {
        finders.set(memory, new Finder(queriesOf(given)));
        finders.get(memory).run(most());
    }

    function submit(event) {
        const target = href(["search"], { ...draft, q: draft.q.trim() });
        event.preventDefault();
        if (target !== href(["search"], given)) return go(target);
        finders.get(memory).stop();
        begin();
    }

    function showMore() {
        setParameters({ show: most() + PAGE });
        finders.get(memory).run(most());
        redraw();
    }

    function list(finder) {
        return panel(
            h("div.card-head.progress", { role: "status" }, progress(finder, most())),
            messageList([...finder.found.values()], memory, { hasInbox: !given.inbox }),
            finder.isSatisfied && !finder.isComplete && h("div.foot", moreButton(showMore)),
        );
    }

    function draw() {
        return [
            heading([], "Search"),
            form(draft, names.value, submit, isBlank),
            isBlank ? h("p.hint", HINT) : list(finders.get(memory)),
        ];
    }

    if (!finders.has(memory)) begin();
    return {
        feeds: [heartbeat(), names, results],
        title: () => (given.q ? `Search for ${given.q}` : "Search"),
        draw,
        isGrowing: () => finders.get(memory).isRunning,
        close: () => finders.get(memory).stop(),
    };
}
