module github.com/slipway-mcp/slipway/e2e

go 1.26.0

require (
	github.com/modelcontextprotocol/go-sdk v1.8.0
	github.com/slipway-mcp/slipway v0.0.0
)

replace github.com/slipway-mcp/slipway => ../
