// Why a message is dead or removed, in a sentence.

import { h } from "../core/dom.js";

export const REASONS = {
    attempts: "It failed until it had no attempts left.",
    rejected: "Its handler rejected it.",
    crashed: "Workers kept dying while they ran it.",
    invalid: "It could not be read as a message. Edit it to make it one.",
    conflict: "It came with the id of a different, earlier message.",
    unknown_type: "The worker had no handler for its type.",
    hook: "Its handler succeeded, and then the hook after that failed.",
    cancelled: "Someone cancelled it.",
    purged: "It was purged. Its id stays reserved.",
    erased: "It was erased. Its id stays reserved.",
    expired: "It expired before it could run.",
    superseded: "A later message of its key and type replaced it.",
};

export function reasonBadge(reason) {
    return h("span.badge", { title: REASONS[reason] }, reason);
}
