// Characters that cannot be seen, or that move others about, and how they are spelt out.

// Controls, format and direction marks, line separators, halves of pairs, and ignorables such as
// the Hangul filler. The selector that makes an emoji colourful is let be.
const UNSEEN = String.raw`(?!\ufe0f)[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{DI}]`;
const HIDDEN = new RegExp(`((?:${UNSEEN}){1,1000})`, "u");
const HIDDEN_IN_LINES = new RegExp(String.raw`((?:(?![\n\t])${UNSEEN}){1,1000})`, "u");
const SHORT_FORMS = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function spell(hidden) {
    return hidden.replace(
        /[^]/g,
        (unit) => SHORT_FORMS[unit] ?? `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
}

// The pieces of a text, in which every second one is a run of hidden characters, as JSON escapes.
// With `hasLines`, line breaks and tabs are not hidden.
export function splitHidden(text, hasLines = false) {
    return text
        .split(hasLines ? HIDDEN_IN_LINES : HIDDEN)
        .map((piece, i) => (i % 2 ? spell(piece) : piece));
}

export function escapeHidden(text, hasLines = false) {
    return splitHidden(text, hasLines).join("");
}

// Any text as one that a textarea keeps unchanged, and that unescapeBytes() turns back.
export function escapeText(text) {
    return escapeHidden(text.replaceAll("\\", "\\\\"), true);
}

// The same for bytes, given as a character each.
export function escapeBytes(bytes) {
    return bytes.replace(/[^\n -[\]-~]/g, (byte) =>
        byte === "\\" ? "\\\\" : `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`,
    );
}

function unescapeText(text) {
    return text.replace(/\\(u[0-9a-fA-F]{4}|[^]?)/g, (escape, code) => {
        if (!/^([\\nrt]|u....)$/.test(code)) {
            throw new Error(`${escape} is not an escape. Write a backslash as \\\\.`);
        }
        return JSON.parse(`"${escape}"`);
    });
}

// UTF-8, but for each \xNN, which is that byte.
export function unescapeBytes(text) {
    return new Blob(
        text
            .split(/(\\\\|\\x[0-9a-fA-F]{2})/)
            .map((piece, i) =>
                i % 2 && piece[1] === "x"
                    ? Uint8Array.of(parseInt(piece.slice(2), 16))
                    : unescapeText(piece),
            ),
    );
}
