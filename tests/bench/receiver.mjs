// The usual way to take webhooks: check Stripe's signature, add a job under the event's id, answer.
// usage: node receiver.mjs PORT   (database in INBOX_DB, secret in INBOX_WEBHOOK_SECRET)
import { createHmac, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";
import { Logger, makeWorkerUtils } from "graphile-worker";

const utils = await makeWorkerUtils({
  connectionString: process.env.INBOX_DB, maxPoolSize: 25, logger: new Logger(() => () => {}) });
await utils.migrate();

function isSigned(header, body) {
  const { t, v1 } = Object.fromEntries(header.split(",").map((entry) => entry.split("=")));
  const wanted = createHmac("sha256", process.env.INBOX_WEBHOOK_SECRET).update(`${t}.`).update(body).digest();
  const given = Buffer.from(v1, "hex");
  return Math.abs(Date.now() / 1000 - t) <= 300 && given.length === wanted.length && timingSafeEqual(given, wanted);
}

createServer((request, response) => {
  const parts = [];
  request.on("data", (part) => parts.push(part)).on("end", async () => {
    const body = Buffer.concat(parts);
    if (isSigned(request.headers["stripe-signature"], body)) {
      const event = JSON.parse(body);
      await utils.addJob("bench", event, { jobKey: event.id });
    } else {
      response.statusCode = 401;
    }
    response.end();
  });
}).listen({ port: Number(process.argv[2]), host: "127.0.0.1", backlog: 4096 });
