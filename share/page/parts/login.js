// The form that stands in for any view while the server wants a token.

import { hasToken, setToken } from "../core/api.js";
import { h } from "../core/dom.js";
import { refreshAll } from "../core/feed.js";
import { redraw } from "../core/redraw.js";

let isTrying = false;

async function submit(event) {
    event.preventDefault();
    setToken(event.target.elements.token.value);
    event.target.reset();
    isTrying = true;
    redraw();
    await refreshAll();
    isTrying = false;
    redraw();
}

export const login = {
    title: () => "Token",
    draw: () =>
        h(
            "form.card.login",
            { onsubmit: submit },
            h("h1", "This server needs its token"),
            h("p.quiet", "It is the server's INBOX_TOKEN. This tab keeps it until it is closed."),
            h(
                "label.field",
                "Token",
                h("input", { name: "token", type: "password", autocomplete: "off", required: "" }),
            ),
            h(
                "p.wrong",
                { role: "alert" },
                hasToken() && !isTrying && "The server refused that token.",
            ),
            h("button.primary", "Use it"),
        ),
    focus() {
        if (document.activeElement === document.body)
            document.querySelector(".login input").focus();
    },
};
