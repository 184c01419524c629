import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "node-plain", version: "1.0.0" });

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

await server.connect(new StdioServerTransport());
