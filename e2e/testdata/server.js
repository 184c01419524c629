// An MCP server with no dependencies, so that deploying it costs a fraction of a second.
const fs = require("node:fs");

const boot = require("node:crypto").randomUUID();
const note = `${process.env.HOME}/note`;

const tools = {
  greet: ({ name }) => `Hello, ${name}!`,
  env: ({ name }) => process.env[name] ?? "",
  args: () => process.argv.slice(2).join(" "),
  boot: () => boot,
  read: ({ path }) => fs.readFileSync(path, "utf8"),
  write: ({ path }) => fs.writeFileSync(path, ""),
  remember: ({ text }) => fs.writeFileSync(note, text),
  recall: () => (fs.existsSync(note) ? fs.readFileSync(note, "utf8") : "nothing"),
  log: ({ text }) => console.error(text),
  crash: () => process.exit(3),
  slow: ({ ms }) => {
    console.error("slow call began");
    return new Promise((resolve) => setTimeout(resolve, ms, "finished"));
  },
};

const content = (text) => [{ type: "text", text: text ?? "" }];

const methods = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "fixture", version: "1" } }),
  ping: () => ({}),
  "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) }),
  "tools/call": async ({ name, arguments: args }) => {
    try {
      return { content: content(await tools[name](args ?? {})) };
    } catch (error) {
      return { content: content(error.message), isError: true };
    }
  },
};

require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", async (line) => {
    const { id, method, params } = JSON.parse(line);
    if (id === undefined) return;
    const outcome = methods[method] ? { result: await methods[method](params) } : { error: { code: -32601, message: "Method not found" } };
    console.log(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
  });
