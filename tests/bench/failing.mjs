// A stream handler that parses every envelope, as handler.mjs does, and asks for a retry.
import { writeSync } from "node:fs";

const verdict = (line) =>
  `{"seq":${JSON.parse(line).seq},"outcome":"retry","error":"the service is down"}\n`;

let rest = "";
process.stdin.setEncoding("utf8").on("data", (chunk) => {
  const lines = (rest + chunk).split("\n");
  rest = lines.pop();
  const verdicts = Buffer.from(lines.map(verdict).join(""));
  for (let sent = 0; sent < verdicts.length; ) sent += writeSync(3, verdicts, sent);
});
