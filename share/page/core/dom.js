// Views describe what they show with h(), and patch() changes the document only where it differs.
// So focus, selected text and scrolling survive a refresh. A string always enters the document as
// text, with its hidden characters spelt out.

import { escapeHidden, splitHidden } from "./text.js";

const SVG_TAGS = new Set(["svg", "path", "line"]);
const TICKS = new Set(["checked", "indeterminate"]);
const SHOWN_ATTRIBUTES = new Set(["title", "aria-label"]);

class Tag {
    constructor(selector, attributes, children) {
        const [name, ...classes] = selector.split(".");
        const { key, ...others } = attributes;
        this.name = name;
        this.key = key;
        this.attributes = { ...others, class: [...classes, others.class].join(" ").trim() || null };
        this.children = children;
    }
}

// h("td.number", { title }, ...children). The attributes may be left out. A child is a string, a
// number, another h(), an array of children, or null, undefined or false for nothing. Children that
// may move need a `key`. What is given again as the same object is not looked at again.
export function h(selector, ...rest) {
    const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
    return new Tag(selector, attributes, rest);
}

// A button that submits no form.
export function button(label, onclick, attributes) {
    return h("button", { type: "button", onclick, ...attributes }, label);
}

// Each child with a key that stays the same when others before it come and go.
function flatten(children, path, hasLines, out) {
    children.forEach((child, i) => {
        if (Array.isArray(child)) {
            flatten(child, `${path}.${i}`, hasLines, out);
        } else if (child instanceof Tag) {
            out.set(
                `${path} ${child.name} ${child.key === undefined ? i : `=${child.key}`}`,
                child,
            );
        } else if (child !== null && child !== undefined && child !== false) {
            splitHidden(String(child), hasLines).forEach((piece, j) => {
                if (!piece) return;
                out.set(`${path}.${i}:${j}`, j % 2 ? h("mark.spelt", piece) : piece);
            });
        }
    });
    return out;
}

// A field's value is set only when the view changes it, so that typing and choosing go undisturbed.
function setAttribute(element, name, value, before) {
    if (name.startsWith("on") || TICKS.has(name)) {
        element[name] = value ?? null;
    } else if (value === before) {
        return;
    } else if (name === "value") {
        if (element.value !== value || before === undefined) element.value = value ?? "";
    } else if (value === null || value === undefined || value === false) {
        element.removeAttribute(name);
    } else {
        element.setAttribute(name, SHOWN_ATTRIBUTES.has(name) ? escapeHidden(value) : value);
    }
}

function create(child) {
    if (!(child instanceof Tag)) return document.createTextNode("");
    return SVG_TAGS.has(child.name)
        ? document.createElementNS("http://www.w3.org/2000/svg", child.name)
        : document.createElement(child.name);
}

function update(node, child, hasLines) {
    const before = node.shown;
    if (before === child) return;
    node.shown = child;
    if (!(child instanceof Tag)) {
        node.data = child;
        return;
    }
    patchChildren(node, child.children, hasLines || child.name === "pre");
    for (const name of Object.keys({ ...before?.attributes, ...child.attributes })) {
        setAttribute(node, name, child.attributes[name], before?.attributes[name]);
    }
}

function patchChildren(parent, children, hasLines) {
    const wanted = flatten(children, "", hasLines, new Map());
    const kept = new Map();
    for (const node of [...parent.childNodes]) {
        if (wanted.has(node.slotKey)) kept.set(node.slotKey, node);
        else node.remove();
    }
    let next = parent.firstChild;
    for (const [slotKey, child] of wanted) {
        const node = kept.get(slotKey) ?? Object.assign(create(child), { slotKey });
        if (node === next) next = next.nextSibling;
        else parent.insertBefore(node, next);
        update(node, child, hasLines);
    }
}

// Where the focus may go if its element does: to the link of a later row, or else outwards. It
// never goes to a button, which the next key would press.
function heirsOf(element) {
    const heirs = [element];
    for (let row = element.closest("tr")?.nextElementSibling; row; row = row.nextElementSibling) {
        heirs.push(row.querySelector("a"));
    }
    for (let outer = element.parentElement; outer; outer = outer.parentElement) {
        if (outer.hasAttribute("tabindex")) heirs.push(outer);
    }
    return heirs;
}

export function patch(parent, ...children) {
    const focused = document.activeElement;
    const heirs = parent.contains(focused) ? heirsOf(focused) : [];
    patchChildren(parent, children, false);
    if (document.activeElement !== focused) {
        heirs.find((heir) => heir?.isConnected)?.focus({ preventScroll: true });
    }
}
