// A server with no SDK whose tools each misbehave in one way. Its first argument is its era,
// unless ERA is. WEB has it serve HTTP, and BEFORE and ON_LIST are code to run.
const fs = require("node:fs");
const { spawn } = require("node:child_process");

eval(process.env.BEFORE);
const era = process.env.ERA ?? process.argv[2];
const version = fs.readFileSync(__dirname + "/version", "utf8");
const born = Math.random().toString(36).slice(2);
const meta = "io.modelcontextprotocol/";
const tools = [{ name: "first" }, { name: "second" }];
const waiting = new Map();
const subscribed = new Set();
const cancelled = [];
let asks = 0;

let write = (message) => process.stdout.write(JSON.stringify(message) + "\n");
const send = (message) => write({ jsonrpc: "2.0", ...message });
const notify = (method, params) => send({ method, params });
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const actions = {
  who: () => `${version} ${born}`,
  era: (_, params) => (params._meta?.[meta + "protocolVersion"] ? "modern" : "legacy"),
  env: ({ name }) => process.env[name] ?? "",
  read: ({ path }) => fs.readFileSync(path, "utf8"),
  write: ({ path, text }) => fs.writeFileSync(path, text) ?? "written",
  print: ({ text }) => console.error(text) ?? "printed",
  noise: () => process.stdout.write("hello\r\n\n{\"level\":30}\n\ufeff") && "heard",
  large: ({ size }) => "x".repeat(size),
  exit: ({ code }) => (console.error("last words"), process.exit(code)),
  hog: () => { for (const kept = []; ; ) kept.push(Buffer.alloc(8 << 20, 1)); },
  fill: async () => { for (;;) { fs.appendFileSync("/data/big", Buffer.alloc(256 << 10)); await pause(50); } },
  stubborn: () => {
    process.on("SIGTERM", () => {});
    spawn("sleep", ["1000"], { detached: true, stdio: "inherit" });
    setInterval(() => {}, 1000);
    return "stubborn";
  },
  // It says that it has begun, and ends when a call of "go" comes or its time is up.
  hold: async ({ ms }, params) => {
    notify("notifications/progress", { progressToken: params._meta.progressToken, progress: 1 });
    await Promise.race([pause(ms), new Promise((resolve) => waiting.set(Symbol(), resolve))]);
    return actions.who();
  },
  go: () => waiting.forEach((resolve) => resolve()) ?? "gone",
  cancelled: () => cancelled.join(),
  log: () => ["debug", "error"].forEach((level) => notify("notifications/message", { level, data: level })) ?? "logged",
  grow: () => (tools.push({ name: "third" }), notify("notifications/tools/list_changed"), "grown"),
  touch: ({ uri }) => (subscribed.has(uri) && notify("notifications/resources/updated", { uri }), [...subscribed].join()),
  ask: async ({ method }, params) => {
    if (era === "modern") {
      if (params.requestState === "asked") return JSON.stringify(params.inputResponses.q);
      return { resultType: "input_required", inputRequests: { q: { method, params: {} } }, requestState: "asked" };
    }
    send({ id: ++asks, method, params: {} });
    const answer = await new Promise((resolve) => waiting.set(asks, resolve));
    return JSON.stringify(answer.result ?? answer.error.message);
  },
};

const capabilities = { tools: { listChanged: true }, logging: {}, resources: { subscribe: true } };
const methods = {
  initialize: era !== "modern" && (() => ({ protocolVersion: "2025-06-18", capabilities, serverInfo: { name: "fixture", version } })),
  "server/discover": era === "fragile" ? () => process.exit(1) : era !== "legacy" && (() => ({ supportedVersions: ["2026-07-28"], capabilities })),
  "logging/setLevel": () => ({}),
  "resources/subscribe": ({ uri }) => (subscribed.add(uri), {}),
  "resources/unsubscribe": ({ uri }) => (subscribed.delete(uri), {}),
  "subscriptions/listen": ({ notifications }, id) => {
    subscribed.clear();
    notifications.resourceSubscriptions?.forEach((uri) => subscribed.add(uri));
    notify("notifications/subscriptions/acknowledged", { notifications, _meta: { [meta + "subscriptionId"]: id } });
    return new Promise(() => {});
  },
  "tools/list": ({ cursor } = {}) => (eval(process.env.ON_LIST), cursor ? { tools: tools.slice(1) } : { tools: tools.slice(0, 1), nextCursor: "more", count: tools.length }),
  "tools/call": async (params) => {
    const text = await actions[params.name](params.arguments, params);
    return typeof text === "string" ? { content: [{ type: "text", text }] } : text;
  },
};

if (era === "hoarding") actions.fill();
else if (era === "broken") throw new Error("no database at " + process.env.DATABASE);
if (era === "silent" || era === "hoarding") setInterval(() => {}, 1000);
else if (process.env.WEB) write = require("./web.js")(receive, JSON.parse(process.env.WEB));
else require("node:readline").createInterface({ input: process.stdin }).on("close", () => waiting.forEach((resolve) => resolve())).on("line", (line) => receive(JSON.parse(line)));

async function receive(message) {
  const { id, method, params } = message;
  if (method === "notifications/cancelled") cancelled.push(params.reason);
  if (!method) waiting.get(id)(message);
  if (!method || id === undefined) return;
  if (!methods[method]) return send({ id, error: { code: -32601, message: "no such method" } });
  try {
    send({ result: await methods[method](params, id), id });
  } catch (error) {
    send({ id, error: { code: -32603, message: error.message } });
  }
}
