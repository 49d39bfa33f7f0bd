// A payload, headers or a result: the stored text, indented, and the whole of it as a download.

import { button, h } from "../core/dom.js";
import { blobOf } from "../core/envelope.js";
import { size } from "../core/format.js";
import { indent } from "../core/json.js";
import { escapeBytes } from "../core/text.js";
import { card } from "./common.js";

const MOST_SHOWN = 50000; // characters
const EXTENSIONS = { JSON: "json", text: "txt", bytes: "bin" };

function piecesOf({ kind, text }) {
    if (kind === "JSON") return indent(text);
    const start = text.slice(0, MOST_SHOWN + 1);
    return [[null, kind === "bytes" ? escapeBytes(start) : start]];
}

function preview(payload) {
    const pieces = [];
    let room = MOST_SHOWN;
    for (const [kind, text] of piecesOf(payload)) {
        pieces.push(kind ? h("span", { class: kind }, text.slice(0, room)) : text.slice(0, room));
        room -= text.length;
        if (room < 0) break;
    }
    return { pieces, isCut: room < 0 };
}

function download(blob, name) {
    const url = URL.createObjectURL(blob);
    Object.assign(document.createElement("a"), { href: url, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60000);
}

// A large one is slow to make, so make it once. `name` is that of the file, without its extension.
export function payloadCard(title, payload, name) {
    if (!payload) return null;
    const blob = blobOf(payload);
    const { pieces, isCut } = preview(payload);
    const onclick = () => download(blob, `${name}.${EXTENSIONS[payload.kind]}`);
    return card(
        title,
        [
            h("span.quiet", `${payload.kind}, ${size(blob.size)}`),
            button("Download", onclick, { "aria-label": `Download the ${title.toLowerCase()}` }),
        ],
        h("pre.code", { tabindex: 0, role: "region", "aria-label": title }, pieces),
        isCut && h("p.cut", "Only the start is shown. The download has all of it."),
    );
}
