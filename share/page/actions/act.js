// Actions run one at a time, each from one press, and end with a notice of what came of them.

import { button, h } from "../core/dom.js";
import { refreshAll } from "../core/feed.js";
import { redraw } from "../core/redraw.js";
import { closeDialog } from "./dialog.js";

// After an action, buttons stay locked for the length of a double click, and until the view shows
// the outcome, unless that takes long.
const LEAST_LOCK_MS = 500;
const MOST_REFRESH_MS = 3000;

let isBusy = false;
let notice = null;

function sleep(ms) {
    return new Promise((resolve) => setTimeout(resolve, ms));
}

export function dismissNotice() {
    notice = null;
    redraw();
}

// A request that got no answer from the server, or 503, may have been carried out all the same.
function describeFailure(error) {
    const isUnknown = error.status === 0 || error.status === 503;
    return [
        error.before,
        error.message,
        isUnknown && !error.isHarmless && "The last request may or may not have been carried out.",
    ]
        .filter(Boolean)
        .join(" ");
}

// `action` returns the text of the notice, or nothing if it was called off. To report that it fell
// short, it throws.
async function act(action) {
    let outcome;
    isBusy = true;
    dismissNotice();
    try {
        const text = await action();
        outcome = text && { text };
    } catch (error) {
        outcome =
            error.name === "AbortError" ? null : { text: describeFailure(error), isFailure: true };
    }
    const leastLock = sleep(LEAST_LOCK_MS);
    closeDialog();
    if (outcome) await Promise.race([refreshAll(), sleep(MOST_REFRESH_MS)]);
    notice = outcome;
    redraw();
    await leastLock;
    isBusy = false;
    redraw();
}

// A button that cannot be pressed keeps its place and the focus, so it is not `disabled`.
export function actionButton(label, action, { isOff = false, kind, ...attributes } = {}) {
    const onclick = () => {
        if (!isOff && !isBusy) act(action);
    };
    return button(label, onclick, {
        key: label,
        class: kind,
        "aria-disabled": (isOff || isBusy) && "true",
        ...attributes,
    });
}

function noticeBox({ text, isFailure }) {
    const dismiss = button("×", dismissNotice, { class: "plain", "aria-label": "Dismiss" });
    return h("div.notice", { class: isFailure ? "bad" : "good" }, h("p", text), dismiss);
}

export function notices() {
    return h("div.notices", { role: "status" }, notice && noticeBox(notice));
}

// The second click of a double click lands on whatever the first has put there.
addEventListener(
    "click",
    (event) => {
        if (event.detail > 1 && (isBusy || event.target.closest("button"))) {
            event.preventDefault();
            event.stopPropagation();
        }
    },
    { capture: true },
);

// A key that is held down presses a button once.
addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter" && event.target.matches("button"))
        event.preventDefault();
});
