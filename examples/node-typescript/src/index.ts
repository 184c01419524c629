import { createInterface } from "node:readline";

// The protocol is spoken by hand, so that there is little to install.
const results: Record<string, (params: any) => object> = {
  initialize: () => ({ protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "node-typescript", version: "1.0.0" } }),
  "tools/list": () => ({ tools: [{ name: "greet", inputSchema: { type: "object", properties: { name: { type: "string" } } } }] }),
  "tools/call": ({ arguments: { name } }) => ({ content: [{ type: "text", text: `Hello, ${name}!` }] }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const reply = results[method] ? { result: results[method](params) } : { error: { code: -32601, message: "no such method" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
}
