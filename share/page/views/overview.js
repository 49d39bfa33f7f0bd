// All inboxes, a row each, with those in trouble first.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { count, number, size } from "../core/format.js";
import { depthLine, historyFeed, isActive, rateLine, timeline } from "../core/history.js";
import { redraw } from "../core/redraw.js";
import { setParameters } from "../core/router.js";
import {
    DEPTH_COLUMNS,
    depthCells,
    heading,
    inboxHref,
    moreButton,
    panel,
    table,
    tile,
} from "../parts/common.js";
import { sparkline } from "../parts/graph.js";
import { databaseTrouble, NOTABLE, STUCK, TONES, troublesOf } from "../parts/trouble.js";

const PAGE = 200;
const COLUMNS = ["Inbox", "Condition", ...DEPTH_COLUMNS, "Waiting", "Done a second"];

function verdict(rows) {
    const stuck = rows.filter(({ rank }) => rank === STUCK).length;
    const others = rows.filter(({ rank }) => rank > NOTABLE).length - stuck;
    const parts = [
        stuck > 0 && h("strong.bad", `${count(stuck, "is", "are")} stuck`),
        others > 0 && h("strong.warn", `${count(others, "needs", "need")} a look`),
    ].filter(Boolean);
    return h(
        "p.verdict",
        `${count(rows.length, "inbox", "inboxes")}: `,
        parts.length ? [parts[0], parts[1] && [", ", parts[1]]] : h("strong.good", "all is well"),
        ".",
    );
}

function totals(inboxes) {
    const sum = (figure) => inboxes.reduce((total, status) => total + figure(status), 0);
    const bytes = inboxes[0].store_bytes;
    return h(
        "div.tiles",
        tile(
            "Ready",
            sum((status) => status.ready),
        ),
        tile(
            "Leased",
            sum((status) => status.leased),
        ),
        tile(
            "Retrying",
            sum((status) => status.retrying),
            null,
            "warn",
        ),
        tile(
            "Dead",
            sum((status) => status.dead),
            "#/dead",
            "bad",
        ),
        tile(
            "Workers",
            sum((status) => status.workers.length),
        ),
        tile("On disk", bytes && size(bytes)),
    );
}

function condition({ status, troubles, span }) {
    const workers = status.workers.length;
    if (troubles.length) {
        return [...Map.groupBy(troubles, ({ words }) => words)].map(([words, [{ rank, detail }]]) =>
            h("span.trouble", { class: TONES[rank], title: detail }, words),
        );
    }
    return h(
        "span.quiet",
        status.leased || isActive(span) ? "Working" : "Idle",
        workers > 0 && `, ${count(workers, "worker")}`,
    );
}

function inboxRow(row) {
    const { status, rank, span } = row;
    const targetOf = (state) => state === "dead" && inboxHref(status.inbox, "dead");
    return h(
        "tr",
        { key: status.inbox, class: rank > NOTABLE ? `marked ${TONES[rank]}` : null },
        h("td.name", h("a", { href: inboxHref(status.inbox) }, h("bdi", status.inbox))),
        h("td.condition", condition(row)),
        depthCells(status, targetOf, { dead: "bad" }),
        h("td.trend.depth", sparkline("Waiting", "info", depthLine(span, "waiting"), span, 10)),
        h("td.trend.rate", sparkline("Done a second", "good", rateLine(span, "succeeded"), span)),
    );
}

function byTrouble(inboxes, history) {
    return inboxes.value
        .map((status) => {
            const span = timeline(history.value, status, inboxes.seenAt);
            const troubles = troublesOf(status, isActive(span));
            return { status, span, troubles, rank: troubles[0]?.rank ?? 0 };
        })
        .sort((one, other) => other.rank - one.rank);
}

function welcome() {
    return h(
        "section.card.empty",
        h("h1", { tabindex: -1 }, "No inbox has been used yet"),
        h("p", "An inbox is created on first use, as by this command:"),
        h("pre.code", `echo '{"id":"1","payload":"hello"}' | inbox-ingest`),
    );
}

export function overview({ parameters }) {
    const inboxes = new Feed(async (signal) => (await get("inboxes", {}, signal)).inboxes);
    const history = historyFeed();

    function change(changes) {
        setParameters(changes);
        redraw();
    }

    function list(rows) {
        const filter = (parameters.filter ?? "").trim().toLowerCase();
        const matches = rows.filter(({ status }) => status.inbox.toLowerCase().includes(filter));
        const most = Number(parameters.show) || PAGE;
        return panel(
            h(
                "div.card-head",
                h("input.filter", {
                    type: "search",
                    placeholder: "Filter by name",
                    "aria-label": "Filter by name",
                    value: parameters.filter ?? "",
                    oninput: (event) => change({ filter: event.target.value }),
                }),
                filter && h("span.quiet", `${number(matches.length)} of ${number(rows.length)}`),
            ),
            matches.length === 0
                ? h("p.none", "No inbox has that in its name.")
                : table("inboxes", COLUMNS, matches.slice(0, most).map(inboxRow)),
            matches.length > most && moreButton(() => change({ show: most + PAGE })),
        );
    }

    function draw() {
        const rows = byTrouble(inboxes, history);
        const trouble = databaseTrouble(inboxes.value[0]);
        if (!rows.length) return welcome();
        return [
            heading([], "Inboxes", verdict(rows)),
            trouble && h("p.warning", trouble),
            totals(inboxes.value),
            list(rows),
        ];
    }

    return { feeds: [inboxes, history], title: () => "Inboxes", draw };
}
