// Graphs of the lines of core/history.js. Each begins at zero.

import { now } from "../core/api.js";
import { h } from "../core/dom.js";
import { age, number, timeOfDay } from "../core/format.js";
import { redraw } from "../core/redraw.js";

// Where the pointer is over a graph, as a share of its width. All the graphs of a view follow it.
let pointedAt = null;

function highest(lines) {
    return Math.max(0, ...lines.flat().map((point) => point?.[1] ?? 0));
}

// The least of 1, 2, 4, 6, 8, 10, 20 and so on that is not below `value`.
function roundUp(value) {
    const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
    return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= value);
}

// The runs of points between gaps, each as a line and as the area under it.
function shapes(line, { start, end }, top) {
    const runs = [[]];
    for (const point of line) {
        if (!point) runs.push([]);
        else
            runs.at(-1).push(
                [(100 * (point[0] - start)) / (end - start), 100 - (100 * point[1]) / top].map(
                    (coordinate) => coordinate.toFixed(2),
                ),
            );
    }
    const drawn = runs.filter((run) => run.length);
    return [
        h("path.area", {
            d: drawn.map((run) => `M${run[0][0]},100L${run.join("L")}V100Z`).join(""),
        }),
        h("path.stroke", { d: drawn.map((run) => `M${run[0]}L${run.join("L")}`).join("") }),
    ];
}

function plot(tone, line, span, top) {
    return h(
        "svg",
        { class: tone, viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
        shapes(line, span, top),
    );
}

// Its scale reaches `leastTop` at least, so that one message does not look like a backlog.
export function sparkline(label, tone, line, span, leastTop = 1) {
    const top = highest([line]);
    return h(
        "div.spark",
        {
            role: "img",
            "aria-label": `${label}: at most ${number(top)}`,
            title: `${label}: at most ${number(top)} in the last ${age(span.end - span.start)}`,
        },
        plot(top ? tone : "zero", line, span, Math.max(top, leastTop)),
    );
}

// The value of the last point up to `time`, or undefined in a gap.
function valueAt(line, time) {
    const i = line.findLastIndex((point) => point && point[0] <= time);
    return line[i + 1] === null && time > line[i]?.[0] ? undefined : line[i]?.[1];
}

function point(event) {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    pointedAt = event.type === "pointerleave" ? null : (event.clientX - left) / width;
    redraw();
}

// Each of `series` has a `label`, a `tone` and a `line`.
export function graph(title, series, span) {
    const top = roundUp(highest(series.map(({ line }) => line)));
    const time = span.start + (pointedAt ?? 1) * (span.end - span.start);
    const legend = series.map(({ label, tone, line }) => {
        const value = valueAt(line, pointedAt === null ? Infinity : time);
        return h(
            "span.legend",
            { class: tone },
            `${label} `,
            h("b", value === undefined ? "–" : number(value)),
        );
    });
    return h(
        "figure.card.graph",
        { key: title },
        h("figcaption", h("h2", title), h("div", legend)),
        h(
            "div.plot",
            { onpointermove: point, onpointerleave: point },
            h("span.top", number(top)),
            series.map(({ tone, line }) => plot(tone, line, span, top)),
            pointedAt !== null &&
                h(
                    "svg.pointer",
                    { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
                    h("line", { x1: pointedAt, x2: pointedAt, y1: 0, y2: 1 }),
                ),
        ),
        h(
            "div.axis",
            h("span", `${age(span.end - span.start)} ago`),
            h(
                "span",
                pointedAt === null && now() / 1000 - span.end < 10 ? "now" : timeOfDay(time * 1000),
            ),
        ),
    );
}

addEventListener("hashchange", () => (pointedAt = null));
