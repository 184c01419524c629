//go:build !linux

package main

func builderRows() []row { return nil }
