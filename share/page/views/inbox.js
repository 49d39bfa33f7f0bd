// One inbox: what is wrong, its depths and graphs, its workers, tenants, holds and settings.

import { steeringButtons } from "../actions/steer.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { age, capital, count } from "../core/format.js";
import { depthLine, historyFeed, isActive, rateLine, timeline } from "../core/history.js";
import { href } from "../core/router.js";
import {
    ago,
    badge,
    card,
    DEPTH_COLUMNS,
    depthCells,
    facts,
    heading,
    numberCell,
    oldestAge,
    stateHref,
    table,
    tile,
} from "../parts/common.js";
import { graph } from "../parts/graph.js";
import { databaseTrouble, STUCK, TONES, troublesOf } from "../parts/trouble.js";

const TENANTS = 10;
const STATES = ["ready", "scheduled", "blocked", "leased", "retrying", "done", "dead"];
const STATE_TONES = { retrying: "warn", dead: "bad" };
const TENANT_CAUSES = {
    tenant_paused: "paused",
    tenant_held: "held",
    tenant_concurrency: "at its concurrency",
    tenant_rate: "at its rate",
};

// The state whose messages are behind each cause of trouble.
const STATE_OF_CAUSE = {
    dead: "dead",
    held_key: "dead",
    blocked_key: "blocked",
    retrying: "retrying",
    snoozed: "scheduled",
    lease_expired: "leased",
};

// "Running" says only that nobody has paused it, so it is green only if all is well.
function stateBadge({ state }, [worst]) {
    if (state !== "running" || !worst) return badge(state);
    return worst.rank === STUCK ? h("span.badge.bad", "stuck") : h("span.badge", state);
}

function troubleList(status, all) {
    return (
        all.length > 0 &&
        h(
            "ul.card.troubles",
            all.map(({ cause, rank, words, detail }) =>
                h(
                    "li",
                    { class: TONES[rank] },
                    STATE_OF_CAUSE[cause]
                        ? h("a", { href: stateHref(status.inbox, STATE_OF_CAUSE[cause]) }, words)
                        : h("strong", words),
                    h("bdi", detail),
                ),
            ),
        )
    );
}

function depths(status) {
    return h(
        "div.tiles",
        STATES.map((state) =>
            tile(capital(state), status[state], stateHref(status.inbox, state), STATE_TONES[state]),
        ),
        tile("Oldest", oldestAge(status)),
    );
}

function graphs(span) {
    const depth = (label, tone) => ({ label, tone, line: depthLine(span, label) });
    const rate = (label, tone, figure) => ({ label, tone, line: rateLine(span, figure) });
    return h(
        "div.graphs",
        graph("Unfinished", [depth("waiting", "info"), depth("leased", "good")], span),
        graph(
            "Messages a second",
            [
                rate("accepted", "info", "accepted"),
                rate("done", "good", "succeeded"),
                rate("failed", "bad", "failed"),
            ],
            span,
        ),
        graph("Dead letters", [depth("dead", "bad")], span),
    );
}

function workersCard({ workers, ingester_last_seen_seconds: silence }) {
    const rows = workers.map((worker) =>
        h(
            "tr",
            h("td.name", h("bdi", worker.host), h("span.quiet", ` pid ${worker.pid}`)),
            h(
                "td",
                worker.tenant === null ? h("span.quiet", "all tenants") : h("bdi", worker.tenant),
            ),
            numberCell("in flight", worker.in_flight),
            h("td.number.when", `${age(worker.last_seen_seconds)} ago`),
        ),
    );
    return card(
        "Workers",
        silence !== null && h("span.quiet", `An ingester checked in ${age(silence)} ago`),
        rows.length
            ? table("workers", ["Worker", "Serves", ">In flight", ">Last seen"], rows)
            : h("p.none", "No worker is running."),
    );
}

function tenantRow(row) {
    const { inbox, tenant, cause } = row;
    return h(
        "tr",
        { key: tenant ?? "" },
        h(
            "td.name",
            tenant === null
                ? h("span.quiet", "No tenant")
                : h("a", { href: href(["search"], { inbox, tenant }) }, h("bdi", tenant)),
            cause && [" ", badge("paused", TENANT_CAUSES[cause])],
        ),
        depthCells(row, (state) => tenant && stateHref(inbox, state, tenant), STATE_TONES),
    );
}

function tenantsCard({ tenants, others }) {
    return card(
        "Busiest tenants",
        others > 0 && h("span.quiet", `${count(others, "other")} not shown`),
        tenants.length
            ? table("tenants", ["Tenant", ...DEPTH_COLUMNS], tenants.map(tenantRow))
            : h("p.none", "No message is unfinished or dead."),
    );
}

function holdItem(hold) {
    const subject = {
        inbox: "The whole inbox",
        tenant:
            hold.tenant === null
                ? "Messages with no tenant"
                : ["The tenant ", h("bdi", hold.tenant)],
        worker: [`The worker ${hold.pid} on `, h("bdi", hold.host)],
    };
    return h(
        "li",
        h("strong", subject[hold.scope]),
        hold.first === null
            ? h("span", "It ends ", ago(hold.until), ".")
            : h(
                  "span",
                  "It ends when ",
                  h("code", hold.first),
                  ", which has gone first, has ended.",
              ),
        hold.error !== null && h("pre.error", hold.error),
    );
}

function holdsCard({ holds }) {
    return card(
        "Holds",
        null,
        holds.length
            ? h("ul.holds", holds.map(holdItem))
            : h("p.none", "No handler has asked for a hold."),
    );
}

function settingsCard({ settings: { tenants = {}, ...own } }) {
    const describe = (values) =>
        Object.entries(values)
            .filter(([, value]) => value !== "none")
            .map(([name, value]) => `${name}=${value}`)
            .join(" ");
    const overrides = Object.entries(tenants);
    return card(
        "Settings",
        h("span.quiet", "Change them with ", h("code", "inbox-ctl set")),
        facts([
            ...Object.entries(own).map(([name, value]) => [
                name,
                value === "none" ? h("span.quiet", value) : value,
            ]),
            ...overrides
                .slice(0, TENANTS)
                .map(([tenant, values]) => [`tenant ${tenant}`, describe(values)]),
        ]),
        overrides.length > TENANTS &&
            h("p.none", `And the settings of ${count(overrides.length - TENANTS, "more tenant")}.`),
    );
}

export function inboxView({ inbox }) {
    const status = new Feed((signal) => get("processor", { inbox }, signal));
    const tenants = new Feed((signal) => get("tenants", { inbox, limit: TENANTS }, signal));
    const history = historyFeed(inbox);

    function draw() {
        const span = timeline(history.value, status.value, status.seenAt);
        const troubles = troublesOf(status.value, isActive(span));
        const trouble = databaseTrouble(status.value);
        return [
            heading(
                [["Inboxes", "#/"]],
                h("bdi", inbox),
                stateBadge(status.value, troubles),
                h(
                    "div.buttons",
                    steeringButtons(status.value),
                    h("a.button", { href: href(["search"], { inbox }) }, "Search"),
                ),
            ),
            trouble && h("p.warning", trouble),
            troubleList(status.value, troubles),
            depths(status.value),
            graphs(span),
            h(
                "div.columns",
                h("div", tenantsCard(tenants.value), workersCard(status.value)),
                h("div", holdsCard(status.value), settingsCard(status.value)),
            ),
        ];
    }

    return { feeds: [status, tenants, history], title: () => inbox, draw };
}
