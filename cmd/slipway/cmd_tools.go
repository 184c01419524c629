package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

func (c *cli) toolsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "tools NAME",
		Short: "List a server's tools",
		Long:  "List a server's tools, with the arguments that each requires. --json has their whole schemas.",
		Example: `  slipway tools weather
  slipway tools weather --json`,
		Args: takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			list, err := api.Tools(ctx, args[0])
			if err != nil {
				return err
			}
			if c.json || len(list.Tools) == 0 {
				return c.print(list, "%s has no tools.\n", args[0])
			}
			rows := [][]string{{"TOOL", "REQUIRES", "DESCRIPTION"}}
			for _, raw := range list.Tools {
				var tool struct {
					Name, Description string
					InputSchema       struct{ Required []string }
				}
				_ = json.Unmarshal(raw, &tool) // a field of another type stays empty, and the rest is still worth showing
				required := strings.Join(tool.InputSchema.Required, ", ")
				rows = append(rows, []string{oneLine(tool.Name, 128), oneLine(required, 40), oneLine(tool.Description, 80)})
			}
			c.out.table(rows)
			return nil
		}),
	}
}

func (c *cli) callCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "call NAME TOOL [JSON]",
		Short: "Call one of a server's tools",
		Long: `Call a tool and print its text, or with --json its whole result. It exits 1 if the tool reports an error.
JSON is an object of arguments, or - to read that from stdin.`,
		Example: `  slipway call hello greet '{"name": "world"}'
  slipway call weather forecast - < arguments.json`,
		Args: takes(2, 3),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) (err error) {
			request := client.CallRequest{Tool: args[1]}
			if len(args) == 3 {
				if request.Arguments, err = readArguments(args[2]); err != nil {
					return err
				}
			}
			result, err := api.Call(ctx, args[0], request)
			if err != nil {
				return err
			}
			text, failed := mcp.ResultText(result, "see it with --json")
			if err := c.print(result, "%s", text); err != nil || !failed {
				return err
			}
			return fmt.Errorf("the tool %s reported an error", request.Tool)
		}),
	}
}

func readArguments(arg string) (text []byte, err error) {
	text = []byte(arg)
	if arg == "-" {
		if text, err = io.ReadAll(io.LimitReader(os.Stdin, client.MaxRequest+1)); err != nil {
			return nil, err
		}
	}
	if len(text) > client.MaxRequest {
		return nil, fmt.Errorf("the arguments are larger than %d MiB", client.MaxRequest>>20)
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if !bytes.HasPrefix(text, []byte("{")) || !json.Valid(text) {
		return nil, errors.New(`the arguments are not a JSON object; quote them for the shell, as in '{"name": "world"}'`)
	}
	return text, nil
}
