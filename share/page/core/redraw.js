// Whoever changes what the console shows calls redraw(). Calls that come together share one
// drawing.

let draw;
let isAsked = false;

export function onRedraw(callback) {
    draw = callback;
}

export function redraw() {
    if (isAsked) return;
    isAsked = true;
    queueMicrotask(() => {
        isAsked = false;
        draw();
    });
}
