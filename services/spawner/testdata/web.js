// Serves the fixture over HTTP, in the way that the options describe.
const http = require("node:http");

module.exports = (receive, { sse, path = sse ? "/sse" : "/mcp", print, host, stateless, once, lost = 404, port = process.env.PORT ?? 0 }) => {
  const replies = new Map();
  let session = null, sessions = 0, stream, ready;
  const event = (to, message) => to?.write(`event: message\r\ndata: ${JSON.stringify(message)}\r\n\r\n`);
  const open = (response) => (response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders(), response);

  const server = http.createServer(async (request, response) => {
    const refuse = (status, text, headers) => response.writeHead(status, headers).end(text);
    if (host && !request.headers.host.startsWith(host)) return refuse(421, "Invalid Host header");
    if (request.url === "/mcp" && path === "/moved/") return refuse(307, "", { location: `http://${request.headers.host}${path}` });
    if (request.url !== (sse && request.method === "POST" ? "/messages?s=1" : path)) return refuse(404);
    if (request.method === "GET") return stateless ? refuse(405) : (stream = open(response), sse && stream.write("event: endpoint\ndata: /messages?s=1\n\n"));
    if (request.method !== "POST") return refuse(405);
    const message = JSON.parse(Buffer.concat(await request.toArray()));
    if (message.method === "initialize") {
      if (once && sessions) return refuse(400, "one session only");
      session = String(++sessions), ready = false;
      if (!stateless) response.setHeader("mcp-session-id", session);
    } else if (!sse && !stateless && request.headers["mcp-session-id"] !== session) return refuse(lost, "No valid session ID");
    else if (message.method === "notifications/initialized") await new Promise((resolve) => setTimeout(resolve, 30)), ready = true;
    else if (ready === false && !stateless) return refuse(500, "a request overtook notifications/initialized");
    if (message.params?.name === "forget") session = null, message.params.name = "who";
    if (message.params?.name === "deafen") server.close(), response.setHeader("connection", "close"), message.params.name = "who";
    if (sse || !message.method || message.id === undefined) refuse(202);
    else replies.set(message.id, stateless && message.method !== "subscriptions/listen" ? response : open(response));
    receive(message);
  }).listen(port, "127.0.0.1", () => print && console.log(`Listening at http://0.0.0.0:${server.address().port}${path}.`));

  return (message) => {
    const reply = !message.method && replies.get(message.id);
    if (!reply) return event(stream ?? [...replies.values()].find((r) => r.headersSent), message);
    replies.delete(message.id);
    if (reply.headersSent) event(reply, message), reply.end();
    else reply.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(message, null, 1));
  };
};
