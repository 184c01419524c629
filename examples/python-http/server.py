import os

from mcp.server import MCPServer

server = MCPServer("python-http")


@server.tool()
def greet(name: str) -> str:
    """Greet someone by name."""
    return f"Hello, {name}!"


@server.tool()
def env(name: str) -> str:
    """Read one of the server's environment variables."""
    return os.environ.get(name, "")


if __name__ == "__main__":
    server.run("streamable-http", port=int(os.environ.get("PORT", "8000")))
