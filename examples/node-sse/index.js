import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { z } from "zod";

function newServer() {
  const server = new McpServer({ name: "node-sse", version: "1.0.0" });

  server.registerTool(
    "greet",
    { description: "Greet someone by name.", inputSchema: { name: z.string() } },
    ({ name }) => ({ content: [{ type: "text", text: `Hello, ${name}!` }] }),
  );

  server.registerTool(
    "env",
    { description: "Read one of the server's environment variables.", inputSchema: { name: z.string() } },
    ({ name }) => ({ content: [{ type: "text", text: process.env[name] ?? "" }] }),
  );

  return server;
}

const sessions = new Map();

createServer(async (request, response) => {
  const url = new URL(request.url, "http://localhost");
  if (request.method === "GET" && url.pathname === "/sse") {
    const transport = new SSEServerTransport("/messages", response);
    sessions.set(transport.sessionId, transport);
    response.on("close", () => sessions.delete(transport.sessionId));
    return newServer().connect(transport);
  }
  const transport = sessions.get(url.searchParams.get("sessionId"));
  if (!transport) return response.writeHead(404).end();
  await transport.handlePostMessage(request, response);
}).listen(process.env.PORT ?? 3000);
