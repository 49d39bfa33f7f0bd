// The senders' own libraries, with the secret in SECRET.
//   sdk.mjs standard|stripe|github ID [AGE] <BODY   prints the headers of a request signed AGE seconds ago
//   sdk.mjs verify <REQUESTS                        checks each line of the application's log
import { readFileSync } from "node:fs";
import { sign } from "@octokit/webhooks-methods";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";

const [command, id, age = 0] = process.argv.slice(2);
const secret = process.env.SECRET;
const input = readFileSync(0, "utf8");
const timestamp = Math.floor(Date.now() / 1000) - Number(age);

const commands = {
  standard: () => [
    `webhook-id: ${id}`,
    `webhook-timestamp: ${timestamp}`,
    `webhook-signature: ${new Webhook(secret).sign(id, new Date(timestamp * 1000), input)}`,
  ],
  stripe: () => [
    `Stripe-Signature: ${Stripe.webhooks.generateTestHeaderString({ payload: input, secret, timestamp })}`,
  ],
  github: async () => [`X-GitHub-Delivery: ${id}`, `X-Hub-Signature-256: ${await sign(secret, input)}`],
  verify: () => input.trimEnd().split("\n").map(JSON.parse).map(({ body, headers }) => {
    new Webhook(secret).verify(body, headers);
    return `${headers["inbox-id"]} verified`;
  }),
};

console.log((await commands[command]()).join("\n"));
