// A server with every feature of MCP, in the one era that its argument names.
const modern = process.argv[2] === "modern";
const ns = "io.modelcontextprotocol/";
const serverInfo = { name: "features", version: "1" };
const capabilities = { tools: { listChanged: true }, resources: { subscribe: true }, prompts: {}, completions: {}, logging: {} };
const boot = require("node:crypto").randomUUID();

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const notify = (method, params) => send({ method, params });
const text = (text) => ({ type: "text", text });
const never = () => new Promise(() => {});
const progress = ({ _meta }) => notify("notifications/progress", { progressToken: _meta.progressToken, progress: 1, message: "halfway" });

const asked = new Map(); // what to do with each answer that the client owes
const listens = new Map(); // each modern stream's filter
const subscribed = new Set();
let hanging, cancelled, release;
const cancellation = new Promise((resolve) => (cancelled = resolve));
const released = new Promise((resolve) => (release = resolve));

async function ask(call, method, params, read) {
  if (!modern) {
    const id = `ask-${asked.size}`;
    return read(await new Promise((resolve) => (asked.set(id, resolve), send({ id, method, params }))));
  }
  if (call.requestState === "asked") return read(call.inputResponses.it);
  return { resultType: "input_required", requestState: "asked", inputRequests: { it: { method, params } } };
}

function change(method, params, wants, legacyWants) {
  if (!modern && legacyWants) notify(method, params);
  for (const [id, filter] of listens) if (wants(filter)) notify(method, { ...params, _meta: { [ns + "subscriptionId"]: id } });
}

const tools = {
  echo: ({ arguments: args }) => args.text,
  boot: () => boot,
  crash: () => process.exit(3),
  // It waits for release, since an SDK may drop progress that reaches its handler after the response.
  progress: (call) => (progress(call), released.then(() => "done")),
  release: () => (release(), "released"),
  log: () => (notify("notifications/message", { level: "warning", data: "careful" }), "logged"),
  hang: (call, id) => ((hanging = id), progress(call), never()),
  cancellation: () => cancellation,
  slow: () => (console.error("slow call began"), new Promise((resolve) => setTimeout(resolve, 1500, "finished"))),
  touch: () => {
    const uri = "note://a";
    change("notifications/resources/updated", { uri }, (filter) => filter.resourceSubscriptions?.includes(uri), subscribed.has(uri));
    return "touched";
  },
  sample: (call) =>
    ask(call, "sampling/createMessage", { messages: [{ role: "user", content: text("ping") }], maxTokens: 9 }, (r) => r.content.text),
  elicit: (call) =>
    ask(call, "elicitation/create", { message: "colour", requestedSchema: { type: "object", properties: { answer: { type: "string" } } } }, (r) => r.content.answer),
  roots: (call) => ask(call, "roots/list", {}, (r) => r.roots.map((root) => root.uri).join()),
  flood: async () => {
    for (let i = 0; i < 400; i++) await new Promise((resolve) => process.stderr.write(`${"x".repeat(99)}\n`.repeat(500), resolve));
    return "flooded";
  },
  say: ({ arguments: args }) => (console.error(args.text), "said"),
  fork: ({ arguments: args }) =>
    new Promise((resolve) => {
      const stubborn = "process.on('SIGTERM', () => {}); setInterval(() => {}, 1000); console.log()";
      const child = require("node:child_process").spawn(process.execPath, ["-e", stubborn, args.text], { detached: true });
      child.stdout.once("data", () => resolve("forked"));
    }),
};

const cached = modern ? { ttlMs: 0, cacheScope: "private" } : {};
const inputSchema = { type: "object", properties: { text: { type: "string", "x-mcp-header": "Text" } } };

const methods = {
  "tools/list": () => ({ ...cached, tools: Object.keys(tools).map((name) => ({ name, inputSchema })) }),
  "tools/call": async (call, id) => {
    const outcome = await tools[call.name](call, id);
    return outcome.resultType ? outcome : { content: [text(outcome)] };
  },
  "resources/list": () => ({ ...cached, resources: [{ uri: "note://a", name: "a" }] }),
  "resources/templates/list": () => ({ ...cached, resourceTemplates: [] }),
  "resources/read": ({ uri }) => ({ ...cached, contents: [{ uri, text: `text of ${uri}` }] }),
  "prompts/list": () => ({ ...cached, prompts: [{ name: "ask", arguments: [{ name: "topic" }] }] }),
  "prompts/get": ({ arguments: args }) => ({ messages: [{ role: "user", content: text(`about ${args.topic}`) }] }),
  "completion/complete": ({ argument }) => ({ completion: { values: [`${argument.value}ats`] } }),
  ...(modern
    ? {
        "server/discover": () => ({ ...cached, supportedVersions: ["2026-07-28"], capabilities, _meta: { [ns + "serverInfo"]: serverInfo } }),
        "subscriptions/listen": ({ notifications }, id) => {
          listens.set(id, notifications);
          notify("notifications/subscriptions/acknowledged", { notifications, _meta: { [ns + "subscriptionId"]: id } });
          return never();
        },
      }
    : {
        initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities, serverInfo }),
        ping: () => ({}),
        "logging/setLevel": () => ({}),
        "resources/subscribe": ({ uri }) => (subscribed.add(uri), {}),
        "resources/unsubscribe": ({ uri }) => (subscribed.delete(uri), {}),
      }),
};

require("node:readline")
  .createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", async (line) => {
    const { id, method, params, result, error } = JSON.parse(line);
    if (method === "notifications/cancelled") {
      listens.delete(params.requestId);
      if (params.requestId === hanging) cancelled("cancelled");
    }
    if (id === undefined) return;
    if (!method) return asked.get(id)(result ?? error);
    if (!methods[method]) return send({ id, error: { code: -32601, message: "Method not found" } });
    if (modern && !params._meta?.[ns + "protocolVersion"]) return send({ id, error: { code: -32602, message: "no version" } });
    try {
      send({ id, result: { ...(modern && { resultType: "complete" }), ...(await methods[method](params, id)) } });
    } catch (error) {
      send({ id, error: { code: -32603, message: error.message } });
    }
  });
