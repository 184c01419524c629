// An MCP server with no dependencies. It reads its greeting from a file beside its code.
package main

import (
	"encoding/json"
	"log"
	"os"
	"strings"
)

type object = map[string]any

func main() {
	greeting, err := os.ReadFile("greeting.txt")
	if err != nil {
		log.Fatal(err)
	}
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct{ Arguments struct{ Name string } }
		}
		if in.Decode(&request) != nil {
			return
		}
		if request.ID == nil {
			continue
		}
		reply := object{"jsonrpc": "2.0", "id": request.ID}
		switch request.Method {
		case "initialize":
			reply["result"] = object{"protocolVersion": "2025-06-18", "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "go-plain", "version": "1.0.0"}}
		case "ping":
			reply["result"] = object{}
		case "tools/list":
			schema := object{"type": "object", "properties": object{"name": object{"type": "string"}}}
			reply["result"] = object{"tools": []object{{"name": "greet", "description": "Greet someone by name.", "inputSchema": schema}}}
		case "tools/call":
			text := strings.ReplaceAll(strings.TrimSpace(string(greeting)), "NAME", request.Params.Arguments.Name)
			reply["result"] = object{"content": []object{{"type": "text", "text": text}}}
		default:
			reply["error"] = object{"code": -32601, "message": "method not found"}
		}
		if err := out.Encode(reply); err != nil {
			log.Fatal(err)
		}
	}
}
