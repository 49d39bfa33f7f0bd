// The dead letters of one inbox or of all, in the groups that inbox-dlq prints.

import { groupButtons, retryAllButton } from "../actions/letters.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, heartbeat } from "../core/feed.js";
import { count, number } from "../core/format.js";
import { redraw } from "../core/redraw.js";
import { href, setParameters } from "../core/router.js";
import { ago, heading, inboxHref, inboxTrail, moreButton, panel, table } from "../parts/common.js";
import { reasonBadge } from "../parts/reasons.js";

const PAGE = 100;
const COLUMNS = [">Count", "Error", "Reason", ">Latest", ""];
const STARS =
    "Errors that differ only in ids, numbers or mail addresses are one group, with * " +
    "where they differ.";

function groupRow(group, hasInbox) {
    return h(
        "tr",
        { key: group.group },
        h("td.count", number(group.count)),
        h(
            "td.name",
            h(
                "a",
                { href: inboxHref(group.inbox, "dead", group.group) },
                group.error === null ? "No error" : h("code", group.error),
            ),
            h(
                "div.quiet.small",
                hasInbox && [h("bdi", group.inbox), group.type !== null && " · "],
                group.type !== null && h("bdi", group.type),
            ),
        ),
        h("td.state", reasonBadge(group.reason)),
        h("td.number.when", ago(group.latest_at)),
        h("td.action", h("div.buttons", groupButtons(group))),
    );
}

function totalOf({ groups, others }) {
    return groups.reduce((sum, group) => sum + group.count, others);
}

function verdict(answer) {
    const groups = `${answer.others ? "more than " : ""}${count(answer.groups.length, "group")}`;
    return h("p.verdict", `${count(totalOf(answer), "letter")} in ${groups}.`);
}

function shortfall(answer) {
    return h(
        "p.warning",
        "There are too many to read at once, so these are the groups of the oldest " +
            `${number(totalOf(answer))}. An action on a group counts all its letters first.`,
    );
}

function othersNote(inbox, others) {
    const search = h("a", { href: href(["search"], { inbox, state: "dead" }) }, "Search for them.");
    return h("p.none", `${count(others, "letter is", "letters are")} in other groups. `, search);
}

export function groupsView({ inbox, parameters }) {
    const isOfAll = inbox === undefined;
    const feed = new Feed((signal) => get("dead-letters", { inbox }, signal), { lateMs: 25000 });
    const most = () => Number(parameters.show) || PAGE;

    function showMore() {
        setParameters({ show: most() + PAGE });
        redraw();
    }

    function list({ groups, others }) {
        const rows = groups.slice(0, most()).map((group) => groupRow(group, isOfAll));
        return panel(
            rows.length
                ? table("groups", COLUMNS, rows)
                : h("p.none", "There are no dead letters."),
            groups.length > rows.length && moreButton(showMore),
            others > 0 && othersNote(inbox, others),
        );
    }

    function draw() {
        const { groups, others, next } = feed.value;
        const areAll = !others && next === null;
        return [
            heading(
                isOfAll ? [] : inboxTrail(inbox),
                "Dead letters",
                groups.length > 0 && verdict(feed.value),
                !isOfAll && h("div.buttons", retryAllButton(inbox, groups, areAll)),
            ),
            next !== null && shortfall(feed.value),
            list(feed.value),
            groups.some(({ error }) => error?.includes("*")) && h("p.hint", STARS),
        ];
    }

    return { feeds: [heartbeat(), feed], title: () => "Dead letters", draw };
}
