# /// script
# requires-python = ">=3.10"
# dependencies = ["mcp>=2,<3"]
# ///
"""An MCP server in one file that lists its own dependencies. It only defines the server, as for `mcp run`."""

from mcp.server import MCPServer

server = MCPServer("python-inline")


@server.tool()
def greet(name: str) -> str:
    """Greet someone by name."""
    return f"Hello, {name}!"
