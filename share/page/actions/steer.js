// Pause, drain, resume and wake, for a whole inbox.

import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { actionButton } from "./act.js";
import { change } from "./change.js";
import { ask } from "./dialog.js";
import { WAKE } from "./kinds.js";

// The view shows what is still in flight, so that is not waited for. Not to wait is 504.
function setState(inbox, verb) {
    return post(`processor/${verb}`, { inbox, timeout: 0 }).catch((error) => {
        if (error.status !== 504) throw error;
    });
}

async function pause(inbox) {
    await setState(inbox, "pause");
    return "Paused. What is in flight goes on, and nothing new starts.";
}

async function drain(inbox) {
    const explanation = h(
        "p",
        "Each message that is due now gets one try. The inbox then pauses, " +
            "and stays paused until it is resumed.",
    );
    if (!(await ask(["Drain ", h("bdi", inbox), "?"], explanation, "Drain"))) return null;
    await setState(inbox, "drain");
    return "The drain has begun.";
}

async function resume(inbox) {
    await post("processor/resume", { inbox });
    return "Resumed.";
}

// Each has a place of its own, so a second click never lands on the opposite of the first.
export function steeringButtons({ inbox, state, retrying, holds }) {
    return [
        actionButton("Pause", () => pause(inbox), { isOff: state === "paused" }),
        actionButton("Drain", () => drain(inbox), { isOff: state === "draining" }),
        actionButton("Resume", () => resume(inbox), {
            isOff: state === "running",
            kind: state === "running" ? null : "primary",
        }),
        actionButton(
            "Wake",
            () =>
                change(WAKE, [{ inbox, all: true }], () =>
                    h("p.about", "In the inbox ", h("bdi", inbox)),
                ),
            { isOff: !retrying && !holds.length, title: "Make retries due now, and end holds" },
        ),
    ];
}
