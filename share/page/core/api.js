// Requests to inbox-serve. Every address is relative, so the console works under any path prefix.

import { sentence } from "./format.js";

const GIVE_UP_MS = 45000;

// A request's line must fit a proxy's buffer, which is 8 KiB in nginx.
const SEQS_IN_A_REQUEST = 250;

let isUnauthorised = false;
let clockOffsetMs = 0;

// `status` is that of inbox-serve's own answer, and 0 if there was none.
export class RequestError extends Error {
    constructor(message, status = 0) {
        super(message);
        this.status = status;
    }

    // Whether the request itself is at fault, so that to ask again would not help.
    get isRefusal() {
        return this.status === 400 || this.status === 404;
    }
}

export function needsToken() {
    return isUnauthorised;
}

export function hasToken() {
    return sessionStorage.getItem("token") !== null;
}

// The server compares bytes of UTF-8, and a header is given a character for each byte.
export function setToken(token) {
    const bytes = new TextEncoder().encode(token.replace(/\p{Cc}/gu, "").trim());
    sessionStorage.setItem("token", String.fromCharCode(...bytes));
}

// The server's time, so that ages are right on a machine whose clock is not.
export function now() {
    return Date.now() + clockOffsetMs;
}

function noteClock(response) {
    const offsetMs = Date.parse(response.headers.get("Date")) + 500 - Date.now();
    if (offsetMs) clockOffsetMs = Math.abs(offsetMs) < 2000 ? 0 : offsetMs;
}

// A parameter that is an array is repeated, and one that is undefined is left out. The inbox's name
// goes in the query, where neither the browser nor a proxy tidies it as a path.
function address(route, parameters) {
    const query = new URLSearchParams(
        Object.entries(parameters).flatMap(([name, value]) =>
            [value ?? []].flat().map((each) => [name, each]),
        ),
    );
    return `${parameters.inbox === undefined ? "" : "inbox/"}${route}?${query}`;
}

async function send(method, url, { signal, body }) {
    const timeout = AbortSignal.timeout(GIVE_UP_MS);
    const headers = hasToken()
        ? { Authorization: `Bearer ${sessionStorage.getItem("token")}` }
        : {};
    try {
        const response = await fetch(url, {
            method,
            headers,
            body,
            signal: AbortSignal.any([timeout, signal ?? timeout]),
        });
        noteClock(response);
        return [response, await response.text()];
    } catch {
        signal?.throwIfAborted();
        throw new RequestError(
            timeout.aborted
                ? `The server did not answer within ${GIVE_UP_MS / 1000} seconds.`
                : "The server cannot be reached.",
        );
    }
}

function parse(response, text) {
    try {
        const answer = JSON.parse(text);
        return response.ok || typeof answer.error === "string" ? answer : null;
    } catch {
        return null;
    }
}

// Returns the answer both parsed and as it came.
async function request(method, route, parameters, options) {
    const [response, text] = await send(method, address(route, parameters), options);
    const answer = parse(response, text);
    if (!answer) {
        throw new RequestError(
            response.ok
                ? "A proxy answered in the place of the server. If it " +
                  "wants a login, reload the page."
                : `A proxy answered ${`${response.status} ${response.statusText}`.trim()} in the ` +
                  "place of the server.",
        );
    }
    isUnauthorised = response.status === 401;
    if (!response.ok) throw new RequestError(sentence(answer.error), response.status);
    return { answer, text };
}

export async function get(route, parameters, signal) {
    return (await request("GET", route, parameters, { signal })).answer;
}

export async function getText(route, parameters, signal) {
    return (await request("GET", route, parameters, { signal })).text;
}

export async function post(route, parameters, options = {}) {
    return (await request("POST", route, parameters, options)).answer;
}

// A list in parts that each fit one request.
export function inParts(list, most = SEQS_IN_A_REQUEST) {
    return Array.from({ length: Math.ceil(list.length / most) }, (_, i) =>
        list.slice(i * most, (i + 1) * most),
    );
}

// Up to `most` messages in brief, and whether there are more.
export async function getMessages(parameters, most, signal) {
    const messages = [];
    for (let after = 0; after !== null && messages.length <= most; ) {
        const limit = Math.min(most + 1 - messages.length, 1000);
        const page = await get("messages", { ...parameters, brief: true, limit, after }, signal);
        messages.push(...page.messages);
        after = page.next;
    }
    return { messages: messages.slice(0, most), hasMore: messages.length > most };
}
