// Uses every feature of server.js with the TypeScript SDK of an era, and prints what it saw.
// ENTRY is an entry of a client's configuration: a URL, or a command.
const modern = process.argv[2] === "modern";
const entry = JSON.parse(process.env.ENTRY);

const sdk = modern
  ? { ...require("@modelcontextprotocol/client"), ...require("@modelcontextprotocol/client/stdio") }
  : Object.assign({}, ...["client/index", "client/streamableHttp", "client/stdio", "types"].map((part) => require(`@modelcontextprotocol/sdk/${part}.js`)));

async function main() {
  const client = new sdk.Client(
    { name: "e2e", version: "1" },
    { capabilities: { sampling: {}, elicitation: {}, roots: {} }, ...(modern && { versionNegotiation: { mode: "auto" } }) },
  );
  const answer = (method, schema, handler) => client.setRequestHandler(modern ? method : sdk[schema], ({ params }) => handler(params));
  const hear = (method, schema) => new Promise((resolve) => client.setNotificationHandler(modern ? method : sdk[schema], ({ params }) => resolve(params)));
  const call = async (name, params, options) => {
    const request = { name, arguments: {}, ...params };
    return (await (modern ? client.callTool(request, options) : client.callTool(request, undefined, options))).content[0].text;
  };
  const see = (feature, value) => console.log(`${feature}: ${value}`);

  answer("sampling/createMessage", "CreateMessageRequestSchema", ({ messages }) => ({
    model: "m",
    role: "assistant",
    content: { type: "text", text: `${messages[0].content.text} pong` },
  }));
  answer("elicitation/create", "ElicitRequestSchema", ({ message }) => ({ action: "accept", content: { answer: `${message} blue` } }));
  answer("roots/list", "ListRootsRequestSchema", () => ({ roots: [{ uri: "file:///project" }] }));
  const logged = hear("notifications/message", "LoggingMessageNotificationSchema");
  const updated = hear("notifications/resources/updated", "ResourceUpdatedNotificationSchema");

  const transport = entry.url
    ? new sdk.StreamableHTTPClientTransport(new URL(entry.url), { requestInit: { headers: entry.headers } })
    : new sdk.StdioClientTransport(entry);
  if (!modern) transport.setProtocolVersion ??= (version) => (transport.protocolVersion = version); // 1.x tells only its transport
  await client.connect(transport);
  see("version", modern ? client.getNegotiatedProtocolVersion() : transport.protocolVersion);
  see("tool", await call((await client.listTools()).tools[0].name, { arguments: { text: " wörld" } }));
  const { uri } = (await client.listResources()).resources[0];
  see("resource", (await client.readResource({ uri })).contents[0].text);
  const { name } = (await client.listPrompts()).prompts[0];
  see("prompt", (await client.getPrompt({ name, arguments: { topic: "boats" } })).messages[0].content.text);
  see("completion", (await client.complete({ ref: { type: "ref/prompt", name }, argument: { name: "topic", value: "bo" } })).completion.values);

  let releasing;
  await call("progress", {}, { onprogress: ({ message }) => (see("progress", message), (releasing = call("release"))) });
  await releasing;

  if (!modern) await client.setLoggingLevel("info");
  await call("log", modern && { _meta: { [sdk.LOG_LEVEL_META_KEY]: "info" } });
  see("log", (await logged).data);

  const abort = new AbortController();
  await call("hang", {}, { signal: abort.signal, onprogress: () => abort.abort() }).catch(() => {});
  see("cancellation", await call("cancellation"));

  await (modern ? client.listen({ resourceSubscriptions: [uri] }) : client.subscribeResource({ uri }));
  await call("touch");
  see("subscription", (await updated).uri);

  for (const tool of ["sample", "elicit", "roots"]) see(tool, await call(tool));
  await client.close();
}

main();
