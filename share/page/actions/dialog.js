// The one dialog, which asks before an action and shows the progress of a long one.

import { button, h, patch } from "../core/dom.js";

// A press that was meant for something else must not answer a question that has only just appeared.
const READING_MS = 500;

const dialog = document.querySelector("dialog");
let onDismiss = null;

function show(title, body, buttons, dismiss) {
    onDismiss = dismiss;
    patch(dialog, h("h2", { id: "question" }, title), body, h("div.buttons", buttons));
    if (!dialog.open) dialog.showModal();
}

// What Escape and leaving the view do.
export function dismissDialog() {
    onDismiss?.();
}

// For an action that has yet to show the dialog.
export function whenDismissed(callback) {
    onDismiss = callback;
}

export function closeDialog() {
    onDismiss = null;
    dialog.close();
    dialog.replaceChildren();
}

// Resolves to whether the operator agreed. The focus begins on the button that changes nothing.
export function ask(question, body, verb, kind = "primary") {
    return new Promise((resolve) => {
        let isArmed = false;
        const timer = setTimeout(() => {
            isArmed = true;
            draw();
        }, READING_MS);
        const answer = (isYes) => {
            clearTimeout(timer);
            resolve(isYes);
        };
        const draw = () =>
            show(
                question,
                body,
                [
                    button("Not now", () => answer(false)),
                    button(verb, () => isArmed && answer(true), {
                        class: kind,
                        "aria-disabled": !isArmed && "true",
                    }),
                ],
                () => answer(false),
            );
        draw();
        dialog.querySelector(".buttons button").focus();
    });
}

// `share` is from 0 to 1, or undefined if it is not known.
export function showProgress(title, text, share, stop) {
    show(
        title,
        [h("p", text), h("progress", { key: title, value: share })],
        button("Stop", stop, { key: "Stop" }),
        stop,
    );
}

dialog.addEventListener("cancel", (event) => {
    event.preventDefault();
    dismissDialog();
});

// A second Escape closes it whatever we say.
dialog.addEventListener("close", () => dialog.open || dismissDialog());
