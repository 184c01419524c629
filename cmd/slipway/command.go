package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
)

// withVerbs makes a noun's command of those of its verbs.
func withVerbs(noun *cobra.Command, verbs ...*cobra.Command) *cobra.Command {
	noun.Args = cobra.NoArgs
	noun.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	noun.AddCommand(verbs...)
	return noun
}

// takes accepts from least to most arguments, and otherwise shows the command's form.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// listCommand makes a noun's ls.
func listCommand[T any](
	c *cli, noun, short string, list func(*client.Client, context.Context) ([]T, error), head []string, row func(T) []string,
) *cobra.Command {
	return &cobra.Command{
		Use:     "ls",
		Short:   short,
		Example: "  slipway " + noun + " ls",
		Args:    takes(0, 0),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, _ []string) error {
			items, err := list(api, ctx)
			if err != nil {
				return err
			}
			if c.json {
				return c.out.document(items)
			}
			rows := [][]string{head}
			for _, item := range items {
				rows = append(rows, row(item))
			}
			c.out.table(rows)
			return nil
		}),
	}
}

// interrupts returns a context that ends at the first signal to stop, and one that ends at the second.
func interrupts(ctx context.Context) (first, second context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	first, endFirst := context.WithCancel(ctx)
	second, endSecond := context.WithCancel(ctx)
	go func() {
		<-signals
		endFirst()
		<-signals
		endSecond()
	}()
	return first, second
}
