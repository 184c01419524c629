const line = 'A line of a "large" tool result\n';
const text = (text) => JSON.stringify({ content: [{ type: "text", text }] });
const large = new Map();

const methods = {
  initialize: ({ protocolVersion }) =>
    JSON.stringify({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "echo", version: "1.0.0" } }),
  ping: () => "{}",
  "tools/list": () =>
    JSON.stringify({
      tools: [
        { name: "echo", inputSchema: { type: "object", properties: { text: { type: "string" } } } },
        { name: "large", inputSchema: { type: "object", properties: { bytes: { type: "integer" } } } },
        { name: "print", inputSchema: { type: "object", properties: { lines: { type: "integer" } } } },
      ],
    }),
  "tools/call": ({ name, arguments: args }) => {
    if (name === "echo") return text(args.text);
    if (name === "print") {
      process.stderr.write(line.repeat(args.lines));
      return text("");
    }
    if (!large.has(args.bytes)) large.set(args.bytes, text(line.repeat(args.bytes / line.length)));
    return large.get(args.bytes);
  },
};

function answer(message) {
  const { id, method, params } = JSON.parse(message);
  if (id === undefined) return "";
  const outcome = Object.hasOwn(methods, method)
    ? `"result":${methods[method](params)}`
    : `"error":{"code":-32601,"message":"Method not found"}`;
  return `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${outcome}}\n`;
}

let partial = "";
process.stdin.setEncoding("utf8").on("data", (chunk) => {
  const messages = (partial + chunk).split("\n");
  partial = messages.pop();
  process.stdout.write(messages.map(answer).join(""));
});
