// One message, whole, with its payloads as the text that is stored.

import { get, getText, RequestError } from "./api.js";
import { elements, members } from "./json.js";

const JSON_MEMBERS = ["headers", "result"];

// A payload has a `kind`, and its `text`. For bytes, that has a character for each.
function payloadOf(texts, name) {
    if (texts.has(name)) return { kind: "JSON", text: texts.get(name) };
    if (texts.has(`${name}_text`))
        return { kind: "text", text: JSON.parse(texts.get(`${name}_text`)) };
    if (!texts.has(`${name}_base64`)) return null;
    return { kind: "bytes", text: atob(JSON.parse(texts.get(`${name}_base64`))) };
}

export function blobOf({ kind, text }) {
    return new Blob(
        [kind === "bytes" ? Uint8Array.from(text, (byte) => byte.charCodeAt(0)) : text],
        { type: "application/octet-stream" },
    );
}

function missing(inbox, seq) {
    return new RequestError(
        `The inbox ${inbox} has no message with the seq ${seq}. It may have ` + "been pruned.",
        404,
    );
}

export async function getBrief(inbox, seq, signal) {
    const { messages } = await get("messages", { inbox, seq, brief: true }, signal);
    if (!messages.length) throw missing(inbox, seq);
    return messages[0];
}

// Its `fields` are the envelope's plain members, each as text.
export async function getEnvelope(inbox, seq, signal) {
    const [text] = elements(
        members(await getText("messages", { inbox, seq }, signal)).get("messages"),
    );
    if (!text) throw missing(inbox, seq);
    const texts = members(text);
    const plain = [...texts].filter(
        ([name]) => !name.includes("payload") && name !== "errors" && !JSON_MEMBERS.includes(name),
    );
    return {
        fields: Object.fromEntries(
            plain.map(([name, value]) => [name, value[0] === '"' ? JSON.parse(value) : value]),
        ),
        errors: JSON.parse(texts.get("errors")),
        payload: payloadOf(texts, "payload"),
        original: payloadOf(texts, "original_payload"),
        headers: payloadOf(texts, "headers"),
        result: payloadOf(texts, "result"),
    };
}
