// The dead letters of one inbox or of all, in the groups that inbox-dlq prints.

import { groupButtons, retryAllButton } from "../actions/letters.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, heartbeat } from "../core/feed.js";
import { count, number } from "../core/format.js";
import { redraw } from "../core/redraw.js";
import { href, setParameters } from "../core/router.js";
import { ago, heading, inboxHref, moreButton, table } from "../parts/common.js";
import { reasonBadge } from "../parts/reasons.js";

const PAGE = 100;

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

export function groupsView({ inbox, parameters }) {
    const answer = new Feed((signal) => get("dead-letters", { inbox }, signal), { lateMs: 25000 });

    function showMore(most) {
        setParameters({ show: most + PAGE });
        redraw();
    }

    function draw() {
        const { groups, others, next } = answer.value;
        const total = groups.reduce((sum, group) => sum + group.count, others);
        const most = Number(parameters.show) || PAGE;
        const trail =
            inbox === undefined
                ? []
                : [
                      ["Inboxes", "#/"],
                      [inbox, inboxHref(inbox)],
                  ];
        return [
            heading(
                trail,
                "Dead letters",
                total > 0 &&
                    h(
                        "p.verdict",
                        `${count(total, "letter")} in `,
                        others
                            ? `more than ${count(groups.length, "group")}.`
                            : `${count(groups.length, "group")}.`,
                    ),
                inbox !== undefined &&
                    h("div.buttons", retryAllButton(inbox, groups, !others && next === null)),
            ),
            next !== null &&
                h(
                    "p.warning",
                    "There are too many to read at once, so these are the " +
                        `groups of the oldest ${number(total)}. ` +
                        "An action on a group counts all its letters first.",
                ),
            h(
                "section.card",
                { tabindex: -1 },
                groups.length === 0
                    ? h("p.none", "There are no dead letters.")
                    : table(
                          "groups",
                          [">Count", "Error", "Reason", ">Latest", ""],
                          groups
                              .slice(0, most)
                              .map((group) => groupRow(group, inbox === undefined)),
                      ),
                groups.length > most && moreButton(() => showMore(most)),
                others > 0 &&
                    h(
                        "p.none",
                        `${count(others, "letter is", "letters are")} in other groups. `,
                        h(
                            "a",
                            { href: href(["search"], { inbox, state: "dead" }) },
                            "Search the dead letters",
                        ),
                    ),
            ),
            groups.some(({ error }) => error?.includes("*")) &&
                h(
                    "p.hint",
                    "Errors that differ only in ids, numbers or mail addresses " +
                        "are one group, with * where they differ.",
                ),
        ];
    }

    return { feeds: [heartbeat(), answer], title: () => "Dead letters", draw };
}
