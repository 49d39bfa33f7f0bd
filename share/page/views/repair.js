// Editing a dead letter's payload, and retrying it.

import { actionButton } from "../actions/act.js";
import { untilAfter } from "../actions/change.js";
import { doubtsAbout } from "../actions/letters.js";
import { post } from "../core/api.js";
import { button, h } from "../core/dom.js";
import { blobOf, getBrief, getEnvelope } from "../core/envelope.js";
import { Feed } from "../core/feed.js";
import { size } from "../core/format.js";
import { compact, indent } from "../core/json.js";
import { redraw } from "../core/redraw.js";
import { replace } from "../core/router.js";
import { escapeBytes, escapeHidden, escapeText, unescapeBytes } from "../core/text.js";
import { heading, inboxTrail, messageHref } from "../parts/common.js";

const MOST_BYTES = 1024 * 1024;

const OUTCOMES = {
    duplicate: "It will not run: the same message is there already, and this is that one.",
    conflict: "It will not run: a different message has that id, so it is kept as a conflict.",
    dropped:
        "It will not run: a different or an erased message has that id, and nothing of it is kept.",
};

// It is parsed only for the browser's word on where a slip is. The indentation is taken off, so
// that it does not take a large payload past the limit.
function encodeJson(edited) {
    try {
        JSON.parse(edited);
    } catch (error) {
        throw new Error(`Nothing was changed, since this is not JSON. ${error.message}`);
    }
    return new Blob([compact(edited)]);
}

// How a payload is edited: its `text` in the editor, a `hint`, and `encode`, which undoes the
// first. A textarea would show hidden characters as nothing, and would turn CR LF into LF.
function editingOf({ kind, text }) {
    const escapes =
        "Write a backslash as \\\\, a character as \\r or \\u202e, and a byte as \\xff.";
    if (kind === "JSON") {
        return {
            text: escapeHidden([...indent(text)].map(([, piece]) => piece).join(""), true),
            hint: "It must stay JSON. Names and numbers are stored as they are written here.",
            encode: encodeJson,
        };
    }
    if (kind === "bytes") return { text: escapeBytes(text), hint: escapes, encode: unescapeBytes };
    if (escapeHidden(text, true) !== text)
        return { text: escapeText(text), hint: escapes, encode: unescapeBytes };
    return {
        text,
        hint: "It is stored as it is written here.",
        encode: (edited) => new Blob([edited]),
    };
}

async function getLetter(inbox, seq, signal) {
    const { fields, errors, payload } = await getEnvelope(inbox, seq, signal);
    const bytes = payload && blobOf(payload).size;
    const isEditable = fields.state === "dead" && payload && bytes <= MOST_BYTES;
    return {
        ...fields,
        bytes,
        error: errors.at(-1)?.error,
        editing: isEditable ? editingOf(payload) : null,
    };
}

// What is in the editor. It goes into the place's memory only once something is typed.
function draftOf(letter, memory) {
    return memory.draft ?? { of: letter.dead_at, text: letter.editing.text, id: "" };
}

async function save(letter, place) {
    const { inbox, seq, memory } = place;
    const draft = draftOf(letter, memory);
    const answer = await post(
        "dead-letters/repair",
        { inbox, seq, until: untilAfter([letter.dead_at]), id: draft.id.trim() || undefined },
        { body: letter.editing.encode(draft.text) },
    );
    delete memory.draft;
    await replace(place, messageHref({ inbox, seq: answer.seq ?? seq }));
    if (answer.outcome !== "retried")
        throw new Error(`The letter was purged. ${OUTCOMES[answer.outcome]}`);
    return "Retried with the edited payload.";
}

function obstacle(letter, message) {
    if (message.state !== "dead")
        return `This message is ${message.state} now. Only a dead letter can be edited.`;
    if (message.at !== letter.dead_at) {
        return (
            "This message has run and died again since you opened it. " +
            "Reload to go on; your edit is kept."
        );
    }
    return (
        !letter.editing &&
        `This payload is ${size(letter.bytes)}, and the console edits up to ` +
            `${size(MOST_BYTES)}. Use inbox-dlq retry --replace.`
    );
}

function editor(letter, place, isOff) {
    const { memory } = place;
    const draft = draftOf(letter, memory);
    const setDraft = (changed) => {
        memory.draft = changed;
        redraw();
    };
    const bind = (name) => ({
        value: draft[name],
        oninput: (event) => setDraft({ ...draft, [name]: event.target.value }),
    });
    return h(
        "section.card.editor",
        letter.error && h("pre.error", letter.error),
        doubtsAbout([letter.reason]),
        draft.of !== letter.dead_at &&
            h(
                "p.warning",
                "You began this edit before the letter last ran, and its " +
                    "payload may have been changed since. ",
                button("Start again", () => setDraft(undefined)),
            ),
        letter.reason === "invalid" &&
            h(
                "label.field",
                "Its id, if the payload does not give one",
                h("input", { name: "id", autocomplete: "off", ...bind("id") }),
            ),
        h(
            "label.field",
            "Payload",
            h("textarea.code", {
                spellcheck: "false",
                wrap: "off",
                "data-focus": "",
                ...bind("text"),
            }),
        ),
        h("p.quiet", `${letter.editing.hint} The first payload is kept.`),
        h(
            "div.buttons",
            h("a.button", { href: messageHref(letter) }, "Not now"),
            actionButton("Save and retry", () => save(letter, place), { kind: "primary", isOff }),
        ),
    );
}

export function repairView(place) {
    const { inbox, seq } = place;
    const feed = new Feed(async (signal, before) => {
        const letter = before?.letter ?? (await getLetter(inbox, seq, signal));
        return { letter, message: await getBrief(inbox, seq, signal) };
    });

    function draw() {
        const { letter, message } = feed.value;
        const why = obstacle(letter, message);
        return [
            heading([...inboxTrail(inbox), [message.id, messageHref(message)]], "Edit and retry"),
            why && h("p.warning", why),
            letter.editing && editor(letter, place, Boolean(why)),
        ];
    }

    return { feeds: [feed], title: () => `Edit ${feed.value.message.id}`, draw };
}
