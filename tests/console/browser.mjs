// browser.mjs chromium|firefox-esr PROGRAM: drive that browser by the steps on stdin, a line each.
//
//   open URL | reload | back | forward | size WIDTH HEIGHT | scheme light|dark | shot FILE
//   click TARGET | dblclick TARGET | focus TARGET | choose TARGET=VALUE | type TEXT | press KEY
//   wait JS | holds JS | run JS | shell COMMAND
//
// A target is a selector, a label in double quotes, or both, and is waited for. Clicks and keys are
// real events. `wait` repeats its expression until it is true, and `holds` tries it once. There,
// $(s) and $$(s) find elements, text(s) is what a reader sees in one, and find(s, label) is a
// target. Each address that a page asks for is appended to the file `requests`, and each exception
// or blocked resource to `complaints`. Downloads go to the current directory.

import { execFileSync } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import puppeteer from "puppeteer-core";

const TIMEOUT_MS = 60000;
const CONTROLS = "a, button";
const PRELUDE = `
    const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)];
    const text = (s) => $(s).innerText;
    const find = (s, label) => label === undefined ? $(s)
        : $$(s + " :is(${CONTROLS})").find((e) => e.textContent === label && e.checkVisibility());`;

const BROWSERS = {
    "chromium": {
        browser: "chrome",
        pipe: true,
        args: ["--disable-gpu", "--disable-quic", "--disable-component-update", "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            ...process.getuid() === 0 ? ["--no-sandbox"] : []],
        downloadBehavior: { policy: "allow", downloadPath: process.cwd() },
    },
    "firefox-esr": {
        browser: "firefox",
        extraPrefsFirefox: {
            "network.proxy.type": 0,
            "network.dns.forceResolve": "127.0.0.1",
            "browser.download.folderList": 2,
            "browser.download.dir": process.cwd(),
            "browser.download.alwaysOpenPanel": false,
        },
    },
};

const [name, executablePath] = process.argv.slice(2);
const browser = await puppeteer.launch({
    ...BROWSERS[name],
    executablePath,
    env: { ...process.env, HOME: process.cwd() },
    timeout: TIMEOUT_MS,
    defaultViewport: { width: 1280, height: 900 },
});
const page = await browser.newPage();

function run(script) {
    return page.evaluate(`{ ${PRELUDE} ${script} }`);
}

async function wait(script, timeoutMs = TIMEOUT_MS) {
    const deadline = Date.now() + timeoutMs;
    let failure = "it is false";
    while (!await run(`Boolean(${script})`).catch((error) => void (failure = error.message))) {
        if (Date.now() >= deadline) throw new Error(failure);
        await sleep(50);
    }
}

async function target(description) {
    const [, selector, label] = /^(.*?) ?(?:"([^"]*)")?$/.exec(description);
    const found = `find(${JSON.stringify(selector || "body")}, ${JSON.stringify(label)})`;
    await wait(`${found}.checkVisibility() && !${found}.ariaDisabled`);
    await run(`${found}.scrollIntoView({ block: "nearest" })`);
    return page.evaluateHandle(`{ ${PRELUDE} ${found} }`);
}

// The second click comes a moment later, at the same spot, whatever has moved there by then.
async function dblclick(description) {
    const { x, y } = await (await target(description)).clickablePoint();
    await page.mouse.click(x, y, { count: 2, delay: 150 });
}

async function press(keys) {
    const [key, ...modifiers] = keys.split("+").reverse();
    for (const modifier of modifiers) await page.keyboard.down(modifier);
    await page.keyboard.press(key);
    for (const modifier of modifiers) await page.keyboard.up(modifier);
}

const STEPS = {
    open: (url) => page.goto(url),
    reload: () => page.reload(),
    back: () => run("history.back()"),
    forward: () => run("history.forward()"),
    size: (size) => page.setViewport({ width: parseInt(size), height: parseInt(size.split(" ")[1]) }),
    scheme: (value) => page.emulateMediaFeatures([{ name: "prefers-color-scheme", value }]),
    shot: (path) => page.screenshot({ path }),
    click: async (description) => (await target(description)).click(),
    dblclick,
    focus: async (description) => (await target(description)).focus(),
    choose: async (choice) => (await target(choice.replace(/=[^=]*$/, ""))).select(choice.split("=").at(-1)),
    type: (text) => page.keyboard.type(text),
    press,
    wait,
    holds: (script) => wait(script, 0),
    run,
    shell: (command) => execFileSync("bash", ["-euo", "pipefail", "-c", command], { stdio: ["ignore", 2, 2] }),
};

page.on("request", (request) => appendFileSync("requests", `${request.method()} ${request.url()}\n`));
page.on("pageerror", (error) => appendFileSync("complaints", `${error.stack}\n`));
page.on("console", (message) => {
    if (/Content.Security.Policy/.test(message.text())) appendFileSync("complaints", `${message.text()}\n`);
});

for (const step of readFileSync(0, "utf8").split("\n").filter((line) => line.trim())) {
    const [, verb, argument] = /^\s*(\w+) ?(.*)$/.exec(step);
    try {
        await STEPS[verb](argument);
    } catch (error) {
        const shown = await run("document.body.innerText.slice(0, 3000)").catch(() => "");
        console.error(`${shown}\n\nfailed: ${step}\n${error.message}`);
        process.exitCode = 1;
        break;
    }
}
await browser.close();
