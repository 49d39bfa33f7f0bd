// JSON as text. A payload is never parsed and printed again, which would drop repeated names, move
// numeric ones and round numbers. Every text that comes here is valid JSON.

const DEEPEST_INDENT = 30;

function stringEnd(text, start) {
    let at = start + 1;
    while (text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
    return at + 1;
}

// The first token from `start` on, as its start and its end.
function nextToken(text, start) {
    while (start < text.length && " \t\r\n".includes(text[start])) start++;
    if (text[start] === '"') return [start, stringEnd(text, start)];
    let end = start + 1;
    if (!"{}[]:,".includes(text[start])) {
        while (end < text.length && !" \t\r\n,]}".includes(text[end])) end++;
    }
    return [start, end];
}

function valueEnd(text, at) {
    let depth = 0;
    do {
        const [start, end] = nextToken(text, at);
        if ("{[".includes(text[start])) depth++;
        else if ("}]".includes(text[start])) depth--;
        at = end;
    } while (depth > 0);
    return at;
}

// The text of each value of an array. For an object, names and values take turns.
export function elements(text) {
    const found = [];
    let [, at] = nextToken(text, 0);
    for (;;) {
        const [start, end] = nextToken(text, at);
        if ("}]".includes(text[start])) return found;
        at = ":,".includes(text[start]) ? end : valueEnd(text, start);
        if (!":,".includes(text[start])) found.push(text.slice(start, at));
    }
}

// The text of each member of an object, by its name.
export function members(text) {
    const parts = elements(text);
    return new Map(parts.flatMap((part, i) => (i % 2 ? [] : [[JSON.parse(part), parts[i + 1]]])));
}

// The tokens alone.
export function compact(text) {
    const tokens = [];
    for (
        let [start, end] = nextToken(text, 0);
        start < text.length;
        [start, end] = nextToken(text, end)
    ) {
        tokens.push(text.slice(start, end));
    }
    return tokens.join("");
}

function kindOf(token, following) {
    if (token[0] === '"') return following === ":" ? "name" : "string";
    return "{}[]:,".includes(token) ? null : "literal";
}

// The tokens with line breaks and indentation between them, each as [kind, text]. The kind is
// "name", "string", "literal" or null.
export function* indent(text) {
    let depth = 0;
    const newLine = () => `\n${"  ".repeat(Math.min(depth, DEEPEST_INDENT))}`;
    for (let [start, end] = nextToken(text, 0); start < text.length; ) {
        const token = text.slice(start, end);
        [start, end] = nextToken(text, end);
        yield [kindOf(token, text[start]), token];
        const opens = token === "{" || token === "[";
        const closes = text[start] === "}" || text[start] === "]";
        depth += opens - closes;
        if (opens !== closes || token === ",") yield [null, newLine()];
        else if (token === ":") yield [null, " "];
    }
}
