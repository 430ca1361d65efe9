import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export const MENDED = "module.exports = (a, b) => a + b;\n";
export const GOAL = "Count the files below this folder";
const SCRIPT = 'console.log(require("fs").readdirSync(".", { recursive: true }).length);\n';

/** It is scripted, so that only our own work is timed. */
const model = createServer(async (request, response) => {
  const content = (await text(request)).includes(GOAL)
    ? `\`\`\`\n${SCRIPT}\`\`\``
    : `src/add.js\n\`\`\`\n${MENDED}\`\`\``;
  const choices = [{ index: 0, message: { role: "assistant", content }, finish_reason: "stop" }];
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ choices }));
});
await once(model.listen(0, "127.0.0.1"), "listening");

const url = `http://127.0.0.1:${(model.address() as AddressInfo).port}/v1`;
export const modelOptions = ["--model", "scripted", "--model-url", url];
