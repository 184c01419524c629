package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"golang.org/x/term"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func (c *cli) askSecret(name string) (string, error) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return c.promptSecret(name)
	}
	const slack = len("\uFEFF\r\n")
	text, err := io.ReadAll(io.LimitReader(os.Stdin, int64(deployment.MaxValue+slack+1)))
	if len(text) > deployment.MaxValue+slack {
		return "", fmt.Errorf("the value of %s is over the limit of %d KB; give a shorter one", name, deployment.MaxValue>>10)
	}
	value, ended := strings.CutSuffix(strings.TrimPrefix(string(text), "\uFEFF"), "\n")
	if ended {
		value = strings.TrimSuffix(value, "\r")
	}
	return value, err
}

// promptSecret reads a line with the echo off, and turns it on again after Ctrl-C too.
func (c *cli) promptSecret(name string) (string, error) {
	fd := int(os.Stdin.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	c.notes.printf("Value of %s (one line, not shown): ", name)
	defer c.notes.printf("\n")
	var value []byte
	read := make(chan error, 1)
	go func() {
		var err error
		value, err = term.ReadPassword(fd)
		read <- err
	}()
	select {
	case err := <-read:
		return string(value), err
	case <-interrupted.Done():
		return "", errors.Join(errors.New("interrupted; nothing was set"), term.Restore(fd, state))
	}
}
