// Each view has a URL after the "#". Each entry of the browser's history also has a memory, with
// its scrolling, its focus and whatever its view puts there, which Back and reload bring back.

const MOST_MEMORIES = 50;
const MOST_STORED = 4000000; // characters; a browser stores about five million

const memories = new Map(JSON.parse(sessionStorage.getItem("memories") ?? "[]"));
let current;
let visits = 0;
let isRestored;

function withQuery(path, parameters) {
    const query = String(
        new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)),
    );
    return query ? `${path}?${query}` : path;
}

// href(["inboxes", name], { show: 200 }). Empty parameters are left out.
export function href(segments, parameters = {}) {
    return withQuery(`#/${segments.map(encodeURIComponent).join("/")}`, parameters);
}

export function go(target) {
    location.hash = target;
}

// If `place` is still open, go to another in its stead. It resolves once that is open.
export async function replace(place, target) {
    if (place !== current) return;
    location.replace(target);
    await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
}

// Change the parameters of this place, without a new entry in the history.
export function setParameters(changes) {
    Object.assign(current.parameters, changes);
    history.replaceState(history.state, "", withQuery(`#${current.path}`, current.parameters));
}

// The pattern's names with their values, or null.
function match(pattern, path) {
    const found = new RegExp(`^${pattern.replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`).exec(path);
    try {
        return (
            found &&
            Object.fromEntries(
                Object.entries(found.groups ?? {}).map(([name, value]) => [
                    name,
                    decodeURIComponent(value),
                ]),
            )
        );
    } catch {
        return null;
    }
}

function recall() {
    if (!history.state) history.replaceState({ entry: `${Date.now()} ${visits}` }, "");
    const memory = memories.get(history.state.entry) ?? {};
    memories.delete(history.state.entry);
    memories.set(history.state.entry, memory);
    if (memories.size > MOST_MEMORIES) memories.delete(memories.keys().next().value);
    return memory;
}

function readPlace(patterns) {
    const [, path, query] = /^#?([^?]*)\??(.*)$/.exec(location.hash || "#/");
    const pattern = patterns.find((each) => match(each, path));
    return {
        ...(pattern && match(pattern, path)),
        pattern,
        path,
        parameters: Object.fromEntries(new URLSearchParams(query)),
        memory: recall(),
        visit: visits++,
    };
}

function links(target) {
    return [...document.querySelectorAll("main a")].filter(
        (a) => a.getAttribute("href") === target,
    );
}

function leave() {
    const link = document.activeElement.closest("main a")?.getAttribute("href");
    if (!isRestored) return;
    Object.assign(current.memory, {
        scrollY,
        link,
        nth: links(link).indexOf(document.activeElement),
    });
}

function storeMemories() {
    const latest = [...memories];
    leave();
    while (JSON.stringify(latest).length > MOST_STORED) latest.shift();
    sessionStorage.setItem("memories", JSON.stringify(latest));
}

// Call it after each drawing of the view. It acts once, or until the page has grown long enough.
export function restorePlace(isGrowing = false) {
    const { scrollY = 0, link, nth } = current.memory;
    if (
        isRestored ||
        (isGrowing && document.documentElement.scrollHeight < scrollY + innerHeight)
    ) {
        return;
    }
    isRestored = true;
    const first = document.querySelector("main [data-focus]") ?? document.querySelector("main h1");
    if (!document.activeElement.matches("input")) {
        (links(link)[nth] ?? first)?.focus({ preventScroll: true });
    }
    scrollTo(0, scrollY);
}

// `open` is given each place: the names in its `pattern`, its `parameters` and its `memory`.
export function startRouter(patterns, open) {
    const arrive = () => {
        leave();
        current = readPlace(patterns);
        isRestored = false;
        open(current);
    };
    history.scrollRestoration = "manual";
    addEventListener("hashchange", arrive);
    addEventListener("pagehide", storeMemories);
    arrive();
}
