// The status page. Whatever comes from the server enters the page as text, never as markup.

const POLL_MS = 2000;
const HISTORY_MS = 5 * 60 * 1000;
const LETTERS = 20;
const MOST_SHOWN = 100000; // characters of one field
const STATES = ["ready", "scheduled", "blocked", "leased", "retrying", "done", "dead"];
const CONFLICT_QUESTION = "This message came with the id of an earlier one, and may be a copy of " +
    "it that was sent again. Run it as well, under an id of its own?";

const login = document.querySelector("#login");
const cards = new Map();

function element(tag, text, className = "") {
    return Object.assign(document.createElement(tag), { textContent: text, className });
}

function instantiate(id) {
    return document.getElementById(id).content.firstElementChild.cloneNode(true);
}

function number(value) {
    return value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
}

function age(seconds) {
    for (const [unit, size] of [["d", 86400], ["h", 3600], ["m", 60]]) {
        if (seconds >= 2 * size) return Math.floor(seconds / size) + unit;
    }
    return Math.floor(seconds) + "s";
}

// A number that a double would change keeps its digits, in browsers that tell them.
function keepDigits(key, value, context) {
    const changed = typeof value === "number" && context && String(value) !== context.source;
    return changed ? JSON.rawJSON(context.source) : value;
}

async function ask(method, path, reviver) {
    const token = sessionStorage.getItem("token");
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(path, { method, headers });
    const answer = JSON.parse(await response.text(), reviver);
    login.hidden = response.status !== 401;
    if (response.status === 401) throw new Error(token ? "wrong token" : "no token");
    if (!response.ok) throw new Error(answer.error);
    return answer;
}

class Graph {
    constructor(figure, names) {
        this.plot = figure.appendChild(instantiate("graph"));
        this.samples = [];
        const svg = this.plot.querySelector("svg");
        this.lines = names.map((name, i) => {
            const line = svg.appendChild(document.createElementNS(svg.namespaceURI, "polyline"));
            line.classList.add(`line-${i}`);
            const legend = figure.firstElementChild.appendChild(element("span", name, `line-${i}`));
            return { name, line, legend };
        });
    }

    add(time, values) {
        this.samples = this.samples.filter((sample) => time - sample.time < HISTORY_MS);
        this.samples.push({ time, values });
        const span = Math.max(time - this.samples[0].time, 10 * POLL_MS);
        const top = Math.max(1, ...this.samples.flatMap((sample) => sample.values));
        this.lines.forEach(({ name, line, legend }, i) => {
            const points = this.samples.map((sample) =>
                [100 - 100 * (time - sample.time) / span, 100 - 100 * sample.values[i] / top]);
            line.setAttribute("points", [points[0], ...points].join(" "));
            legend.textContent = `${name} ${number(values[i])}`;
        });
        this.plot.querySelector(".top").textContent = number(top);
        this.plot.querySelector(".span").textContent = `${age(span / 1000)} ago`;
    }
}

function fieldsOf({ errors, ...members }) {
    const fields = Object.entries(members).map(([name, value]) => {
        const plain = typeof value === "string" && !name.endsWith("payload") && name !== "result";
        return [name, plain ? value : JSON.stringify(value, null, 2)];
    });
    return [...fields, ...errors.map((e) => [`error ${e.attempt}`, `${e.at}\n${e.error}`])];
}

class Card {
    constructor(name) {
        this.path = `inboxes/${encodeURIComponent(name)}`;
        this.root = instantiate("inbox");
        this.find("h2").textContent = name;
        this.depth = new Graph(this.find(".depth"), ["waiting", "leased", "dead"]);
        this.rate = new Graph(this.find(".rate"), ["accepted", "done", "failed"]);
        this.onClick(this.find(".toggle"), () => this.toggle());
        this.onClick(this.find(".reload"), () => this.loadLetters(0));
        this.onClick(this.find(".more"), () => this.loadLetters(this.next));
        this.onClick(this.find(".retry-all"), () =>
            confirm(`Retry the ${number(this.status.dead)} dead letters of ${name}, ` +
                "except for any that are invalid or conflicts?") &&
            this.retry("all=true"));
    }

    find(selector) {
        return this.root.querySelector(selector);
    }

    say(text, failed = false) {
        this.find(".outcome").textContent = text;
        this.find(".outcome").classList.toggle("failed", failed);
    }

    onClick(button, action) {
        button.addEventListener("click", async (event) => {
            event.preventDefault();
            button.disabled = true;
            this.say("");
            try {
                await action();
            } catch (error) {
                this.say(error.message, true);
            }
            button.disabled = false;
            refresh();
        });
    }

    // The depths show what is still in flight, so a pause is not waited for.
    async toggle() {
        const verb = this.status.state === "running" ? "pause?timeout=0" : "resume";
        await ask("POST", `${this.path}/processor/${verb}`).catch((error) => {
            if (!error.message.startsWith("timed out")) throw error;
        });
    }

    async retry(which) {
        const { changed, invalid, conflicts, complete } =
            await ask("POST", `${this.path}/dead-letters/retry?${which}`);
        this.say(`${number(changed)} retried` +
            (invalid ? `; ${number(invalid)} invalid need inbox-dlq retry --replace` : "") +
            (conflicts ? `; ${number(conflicts)} in conflict must be retried one by one` : "") +
            (complete ? "" : "; press again for the rest"));
        await this.loadLetters(0);
    }

    letterOf(message) {
        const letter = instantiate("letter");
        const texts = { ...message, error: message.errors.at(-1)?.error };
        for (const name of ["id", "type", "reason", "error"]) {
            letter.querySelector(`.${name}`).textContent = texts[name] ?? "";
        }
        for (const [name, text] of fieldsOf(message)) {
            const shown = text.length > MOST_SHOWN ? text.slice(0, MOST_SHOWN) + "…" : text;
            letter.querySelector(".fields").append(element("dt", name), element("dd", shown));
        }
        const button = letter.querySelector(".retry");
        if (message.reason === "invalid") {
            Object.assign(button, { disabled: true, title: "Repair it: inbox-dlq retry --replace" });
        }
        this.onClick(button, () => (message.reason !== "conflict" || confirm(CONFLICT_QUESTION)) &&
            this.retry(`seq=${message.seq}`));
        return letter;
    }

    async loadLetters(after) {
        const query = `state=dead&limit=${LETTERS}&after=${after}`;
        const { messages, next } = await ask("GET", `${this.path}/messages?${query}`, keepDigits);
        const letters = this.find(".letters");
        if (after === 0) letters.replaceChildren();
        letters.append(...messages.map((message) => this.letterOf(message)));
        this.next = next;
        this.showMore();
    }

    showMore() {
        const shown = this.find(".letters").childElementCount;
        this.find(".more").hidden = !this.next || shown >= this.status.dead;
    }

    // The list follows the count, but never moves under someone who is reading it.
    followLetters() {
        const letters = this.find(".letters");
        this.find(".no-letters").hidden = this.status.dead > 0;
        this.find(".retry-all").hidden = this.find(".reload").hidden = this.status.dead === 0;
        if (this.listed === this.status.dead || letters.querySelector("[open]") ||
            letters.childElementCount > LETTERS) return;
        this.listed = this.status.dead;
        this.loadLetters(0).catch((error) => this.say(error.message, true));
    }

    showDepths(status) {
        const tiles = STATES.map((state) => [state, number(status[state]), status[state] > 0]);
        const oldest = status.oldest_unfinished_seconds;
        tiles.push(["oldest unfinished", status.ready || oldest ? age(oldest) : "–"]);
        this.find(".depths").replaceChildren(...tiles.map(([name, text, some]) => {
            const tile = element("div", "", some ? `${name} some` : name);
            tile.append(element("dt", name), element("dd", text));
            return tile;
        }));
    }

    showWorkers(workers) {
        this.find(".no-workers").hidden = workers.length > 0;
        this.find(".workers").hidden = workers.length === 0;
        this.find(".workers tbody").replaceChildren(...workers.map((worker) => {
            const row = element("tr", "");
            row.append(...[worker.host, worker.pid, worker.tenant ?? "all", number(worker.in_flight),
                `${age(worker.last_seen_seconds)} ago`].map((text) => element("td", text)));
            return row;
        }));
    }

    plot(status, time) {
        const waiting = status.ready + status.scheduled + status.blocked + status.retrying;
        this.depth.add(time, [waiting, status.leased, status.dead]);
        if (this.last) {
            this.rate.add(time, ["accepted", "succeeded", "failed"].map((name) => Math.max(0,
                (status.counters[name] - this.last.counters[name]) * 1000 / (time - this.last.time))));
        }
        this.last = { time, counters: status.counters };
    }

    show(status, time) {
        this.status = status;
        Object.assign(this.find(".state"),
            { textContent: status.state, className: `state ${status.state}` });
        this.find(".toggle").textContent = status.state === "running" ? "Pause" : "Resume";
        this.find(".stuck").replaceChildren(...status.stuck.map(({ text }) => element("li", text)));
        this.showDepths(status);
        this.showWorkers(status.workers);
        if (!this.last || time - this.last.time > POLL_MS / 2) this.plot(status, time);
        this.followLetters();
        this.showMore();
    }
}

async function refresh() {
    const clock = document.querySelector("#clock");
    try {
        const { inboxes } = await ask("GET", "inboxes");
        for (const status of inboxes) {
            if (!cards.has(status.inbox)) {
                cards.set(status.inbox, new Card(status.inbox));
                document.querySelector("main").append(cards.get(status.inbox).root);
            }
            cards.get(status.inbox).show(status, performance.now());
        }
        document.querySelector("#empty").hidden = inboxes.length > 0;
        Object.assign(clock, { textContent: `As of ${new Date().toLocaleTimeString()}`, className: "" });
    } catch (error) {
        Object.assign(clock, { textContent: `Not up to date: ${error.message}`, className: "failed" });
    }
}

login.addEventListener("submit", (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", login.querySelector("input").value.trim());
    login.reset();
    refresh();
});

for (;;) {
    await refresh();
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
