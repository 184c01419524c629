"""An MCP server with no SDK, so that it installs in a moment."""

import json
import sys

from _greeting import greet


def answer(method, params):
    if method == "initialize":
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "python-setuptools", "version": "1.0.0"}}
    if method == "tools/list":
        return {"tools": [{"name": "greet", "inputSchema": {"type": "object", "properties": {"name": {"type": "string"}}}}]}
    if method == "tools/call":
        name = params["arguments"]["name"]
        return {"content": [{"type": "text", "text": greet(name)}]}
    return {} if method == "ping" else None


def main():
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(request["method"], request.get("params"))
            reply = {"error": {"code": -32601, "message": "method not found"}} if result is None else {"result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
