import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

function newServer() {
  const server = new McpServer({ name: "node-http", version: "1.0.0" });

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

createServer(async (request, response) => {
  if (request.url !== "/mcp") return response.writeHead(404).end();
  if (request.method !== "POST") return response.writeHead(405).end();
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  response.on("close", () => transport.close());
  await newServer().connect(transport);
  await transport.handleRequest(request, response);
}).listen(process.env.PORT ?? 3000);
