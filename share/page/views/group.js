// One group of dead letters, with its list.

import { groupButtons } from "../actions/letters.js";
import { get, getMessages } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, heartbeat } from "../core/feed.js";
import { count, number } from "../core/format.js";
import { setParameters } from "../core/router.js";
import { ago, deadTrail, heading, moreButton, panel } from "../parts/common.js";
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

async function getGroup(inbox, group, most, signal) {
    const [{ groups, next }, list] = await Promise.all([
        get("dead-letters", { inbox, group }, signal),
        getMessages({ inbox, group }, most, signal),
    ]);
    return { ...list, found: groups[0], isWhole: next === null };
}

export function groupView({ inbox, group, parameters, memory }) {
    const load = (signal) => getGroup(inbox, group, Number(parameters.show) || PAGE, signal);
    const feed = new Feed(load, { lateMs: 25000 });

    function showMore() {
        setParameters({ show: feed.value.messages.length + PAGE });
        feed.refresh();
    }

    function list({ messages, hasMore }) {
        const note = h("span.quiet", `The oldest ${number(messages.length)} are listed.`);
        return panel(
            messageList(messages, memory, { isOfDeaths: true }),
            messages.length === 0 && h("p.none", "No dead letter is in this group now."),
            hasMore && h("div.foot", moreButton(showMore), note),
        );
    }

    function draw() {
        const { messages, found, isWhole } = feed.value;
        const total = count(found?.count ?? messages.length, "dead letter");
        const buttons = found && h("div.buttons", groupButtons(found));
        return [
            heading(deadTrail(inbox), isWhole ? total : `At least ${total}`, buttons),
            found && summary(found),
            list(feed.value),
        ];
    }

    return { feeds: [heartbeat(), feed], title: () => `Dead letters of ${inbox}`, draw };
}
