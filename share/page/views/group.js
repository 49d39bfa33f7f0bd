// One group of dead letters, with its list.

import { groupButtons } from "../actions/letters.js";
import { get, getMessages } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, heartbeat } from "../core/feed.js";
import { count, number } from "../core/format.js";
import { setParameters } from "../core/router.js";
import { ago, heading, inboxHref, moreButton } from "../parts/common.js";
import { messageList } from "../parts/list.js";
import { reasonBadge, REASONS } from "../parts/reasons.js";

const PAGE = 100;

function summary(group) {
    return h(
        "section.card.summary",
        h("pre.error", group.error ?? "No error"),
        h(
            "p",
            reasonBadge(group.reason),
            ` ${REASONS[group.reason]} `,
            h(
                "span.quiet",
                group.type !== null && ["The type is ", h("code", group.type), ". "],
                "The latest died ",
                ago(group.latest_at),
                ".",
            ),
        ),
    );
}

export function groupView({ inbox, group, parameters, memory }) {
    const most = () => Number(parameters.show) || PAGE;
    const feed = new Feed(
        async (signal) => {
            const [{ groups, next }, list] = await Promise.all([
                get("dead-letters", { inbox, group }, signal),
                getMessages({ inbox, group }, most(), signal),
            ]);
            return { ...list, group: groups[0], isWhole: next === null };
        },
        { lateMs: 25000 },
    );

    function showMore() {
        setParameters({ show: feed.value.messages.length + PAGE });
        feed.refresh();
    }

    function draw() {
        const { messages, hasMore, group: found, isWhole } = feed.value;
        const trail = [
            ["Inboxes", "#/"],
            [inbox, inboxHref(inbox)],
            ["Dead letters", inboxHref(inbox, "dead")],
        ];
        const total = found?.count ?? messages.length;
        return [
            heading(
                trail,
                `${isWhole ? "" : "At least "}${count(total, "dead letter")}`,
                found && h("div.buttons", groupButtons(found)),
            ),
            found && summary(found),
            h(
                "section.card",
                { tabindex: -1 },
                messageList(messages, memory, { isOfDeaths: true }),
                messages.length === 0 && h("p.none", "No dead letter is in this group now."),
                hasMore &&
                    h(
                        "div.foot",
                        moreButton(showMore),
                        h("span.quiet", `The oldest ${number(messages.length)} are listed.`),
                    ),
            ),
        ];
    }

    return { feeds: [heartbeat(), feed], title: () => `Dead letters of ${inbox}`, draw };
}
