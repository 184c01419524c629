module github.com/slipway-mcp/slipway/e2e

go 1.26.0

require (
	github.com/modelcontextprotocol/go-sdk v1.8.0
	github.com/slipway-mcp/slipway v0.0.0
)

require (
	github.com/chromedp/cdproto v0.162.7
	github.com/chromedp/chromedp v0.25.0
	github.com/getkin/kin-openapi v0.153.0
	github.com/go-json-experiment/json v0.0.0-20260213210345-44df1a37e875 // indirect
	github.com/go-openapi/jsonpointer v0.22.5
	github.com/go-openapi/swag/jsonname v0.25.5
	github.com/santhosh-tekuri/jsonschema/v6 v6.0.3
	go.yaml.in/yaml/v3 v3.0.6
	go.yaml.in/yaml/v4 v4.0.0
)

replace github.com/slipway-mcp/slipway => ../
