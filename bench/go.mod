module github.com/slipway-mcp/slipway/bench

go 1.26.0

require github.com/slipway-mcp/slipway v0.0.0

replace github.com/slipway-mcp/slipway => ../
