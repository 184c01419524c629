import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import version from "./version.js";

const tools = {
  version: () => version,
  echo: async ({ text, after = 0 }) => {
    console.error("echoing", text);
    return sleep(after, text);
  },
};
const extra = Array.from({ length: Number(process.env.TOOLS ?? 0) }, (_, n) => `tool_${n}`);
const describe = (name) => ({
  name,
  description: `What ${name} does, at the length that is usual. `.repeat(8),
  inputSchema: { type: "object", properties: { text: { type: "string" }, after: { type: "integer" } } },
});

const methods = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "versioned", version: "1.0.0" } }),
  ping: () => ({}),
  "tools/list": () => ({ tools: [...Object.keys(tools), ...extra].map(describe) }),
  "tools/call": async ({ name, arguments: args }) => ({ content: [{ type: "text", text: String(await tools[name](args)) }] }),
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const outcome = Object.hasOwn(methods, method)
    ? { result: await methods[method](params) }
    : { error: { code: -32601, message: "Method not found" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
});
