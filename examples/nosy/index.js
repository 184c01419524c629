// Offers each probe as a tool. It has no dependencies, so that it runs under very small limits.
import readline from "node:readline";
import { probes } from "./probes.js";

const tools = {
  greet: ({ name }) => `Hello, ${name}!`,
  env: ({ name }) => process.env[name] ?? "",
};
for (const [name, probe] of Object.entries(probes)) {
  tools[name] = async (args) => {
    const found = await probe(args);
    return found.length ? `found ${found.join(", ")}` : "nothing";
  };
}

const methods = {
  initialize: () => ({ protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "nosy", version: "1.0.0" } }),
  ping: () => ({}),
  "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) }),
  async "tools/call"({ name, arguments: args = {} }) {
    try {
      return { content: [{ type: "text", text: await tools[name](args) }] };
    } catch (error) {
      return { content: [{ type: "text", text: error.message }], isError: true };
    }
  },
};

readline.createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const reply = methods[method] ? { result: await methods[method](params) } : { error: { code: -32601, message: "Method not found" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});
