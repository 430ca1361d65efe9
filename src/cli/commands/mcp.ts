import { serveTools } from "../../mcp/server.ts";
import { defineCommand } from "../command.ts";
import { withClient } from "../operator.ts";
import { operatorOptions } from "../options/operator.ts";
import { say } from "../output.ts";
import { onStopSignals } from "../signals.ts";

export const command = defineCommand({
  usage: "",
  maxArgs: 0,
  options: operatorOptions,
  examples: [
    ["koksmat mcp", "What an AI tool starts, to act with your own sign-in"],
    ["koksmat mcp --config assistant.env", "With a studio and a token of its own, such as one for some machines"],
  ],
  run: ({ options }) =>
    withClient(options, async (client) => {
      if (process.stdin.isTTY) say("This speaks MCP on stdin and stdout: have your AI tool start it. Ctrl-C ends it.");
      const stop = new AbortController();
      onStopSignals(() => stop.abort());
      await serveTools(client, { stop: stop.signal, onError: ({ message }) => say(message) });
      return 0;
    }),
});
