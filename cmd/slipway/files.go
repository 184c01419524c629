package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// readJSON reads a file that a user may have edited. If it is spoilt, the error says what it should be.
func readJSON(name string, value any, should string) error {
	text, err := os.ReadFile(name)
	if err == nil && json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), value) != nil {
		err = fmt.Errorf("%s is not %s", name, should)
	}
	return err
}

func writeJSON(name string, value any) error {
	return writeWhole(name, func(file *os.File) (string, error) { return name, console{file}.document(value) })
}

func writeBytes(name string, text []byte) error {
	return writeWhole(name, func(file *os.File) (string, error) {
		_, err := file.Write(text)
		return name, err
	})
}

// writeWhole replaces a private file whole, so that no command reads half of it. write returns the name to give it,
// which may depend on what was written.
func writeWhole(name string, write func(*os.File) (string, error)) error {
	file, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".part-*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if name, err = write(file); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), name); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	_ = folder.Sync() // Windows cannot sync a folder
	return folder.Close()
}

// openInput opens a file that a command was given, or stdin for "-".
func openInput(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(name)
}
