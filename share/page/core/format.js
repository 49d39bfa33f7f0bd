// Numbers, durations and times as the console writes them.

const DECIMAL = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const UNITS = [
    ["d", 86400],
    ["h", 3600],
    ["m", 60],
];

export function number(value) {
    return (value < 10 ? DECIMAL : WHOLE).format(value);
}

// count(2, "dead letter") is "2 dead letters".
export function count(value, noun, plural = `${noun}s`) {
    return `${number(value)} ${value === 1 ? noun : plural}`;
}

// The first few of some things that can be drawn, with commas between them.
export function listSome(items, most = 5) {
    const others = items.length - most;
    return [
        items.slice(0, most).map((item, i) => [i > 0 && ", ", item]),
        others > 0 && ` and ${number(others)} more`,
    ];
}

export function age(seconds) {
    const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
    return Math.floor(Math.max(seconds, 0) / size) + unit;
}

export function size(bytes) {
    if (bytes < 1024) return count(bytes, "byte");
    const power = Math.min(Math.floor(Math.log2(bytes) / 10), 4);
    return `${number(bytes / 1024 ** power)} ${"KMGT"[power - 1]}iB`;
}

function twoDigits(...values) {
    return values.map((value) => String(value).padStart(2, "0"));
}

// In the browser's time zone.
export function timeOfDay(ms) {
    const date = new Date(ms);
    return twoDigits(date.getHours(), date.getMinutes(), date.getSeconds()).join(":");
}

export function dateAndTime(ms) {
    const date = new Date(ms);
    const day = twoDigits(date.getFullYear(), date.getMonth() + 1, date.getDate()).join("-");
    return `${day} ${timeOfDay(ms)}`;
}

export function capital(text) {
    return text.charAt(0).toUpperCase() + text.slice(1);
}

// What the server says, which has neither a capital nor a full stop.
export function sentence(text) {
    return capital(text) + (/[.?!]$/.test(text) ? "" : ".");
}
