// The console: it opens the view that the URL names, and draws it again whenever something changes.
//
// A view is a function of a place. It returns its `feeds`, and `title()` and `draw()`, which are
// called once every feed has a value. It may also have `close()`, and `isGrowing()` if it is still
// being filled after that.

import { dismissDialog } from "./actions/dialog.js";
import { dismissNotice } from "./actions/act.js";
import { needsToken } from "./core/api.js";
import { h, patch } from "./core/dom.js";
import { follow } from "./core/feed.js";
import { onRedraw, redraw } from "./core/redraw.js";
import { restorePlace, startRouter } from "./core/router.js";
import { escapeHidden } from "./core/text.js";
import { frame } from "./parts/frame.js";
import { login } from "./parts/login.js";
import { groupView } from "./views/group.js";
import { groupsView } from "./views/groups.js";
import { inboxView } from "./views/inbox.js";
import { messageView } from "./views/message.js";
import { overview } from "./views/overview.js";
import { repairView } from "./views/repair.js";
import { searchView } from "./views/search.js";

const VIEWS = {
    "/": overview,
    "/dead": groupsView,
    "/search": searchView,
    "/inboxes/:inbox": inboxView,
    "/inboxes/:inbox/dead": groupsView,
    "/inboxes/:inbox/dead/:group": groupView,
    "/inboxes/:inbox/messages/:seq": messageView,
    "/inboxes/:inbox/messages/:seq/edit": repairView,
};

let view;

function notFound(why) {
    return {
        title: () => "Not found",
        feeds: [],
        draw: () =>
            h(
                "section.card.empty",
                h("h1", { tabindex: -1 }, "Not found"),
                h("p", why),
                h("a", { href: "#/" }, "All inboxes"),
            ),
    };
}

function open(place) {
    dismissDialog();
    dismissNotice();
    view?.close?.();
    view = place.pattern ? VIEWS[place.pattern](place) : notFound("No view has this address.");
    view.place = place;
    follow(view.feeds);
    redraw();
}

// What stands in for the view while it cannot be drawn.
function substitute() {
    const refusal = view.feeds.find((feed) => feed.refusal)?.refusal;
    if (needsToken()) return login;
    if (refusal) return notFound(refusal);
    if (view.feeds.every((feed) => feed.value !== undefined)) return null;
    return { title: () => "Loading", draw: () => h("p.loading", "Loading…") };
}

function draw() {
    const other = substitute();
    const shown = other ?? view;
    document.title = `${escapeHidden(shown.title())} · inbox`;
    patch(
        document.getElementById("console"),
        frame(
            view.place,
            h("main", { key: `${view.place.visit} ${shown.title()}`, tabindex: -1 }, shown.draw()),
        ),
    );
    if (shown === login) login.focus();
    else if (!other) restorePlace(view.isGrowing?.());
}

onRedraw(draw);
startRouter(Object.keys(VIEWS), open);
setInterval(redraw, 1000);
