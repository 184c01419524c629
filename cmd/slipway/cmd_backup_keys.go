package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/backup"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/cluster"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// apartKey is a file that no backup holds.
type apartKey struct {
	name   string
	holder bus.Service
	public string // the half that the backup has, if any
	loss   string // what a restore without it means
	text   []byte // nil until it is found
}

// keysOf returns the keys that go with a backup. It cannot tell whether there is a GitHub App.
func keysOf(contents backup.Contents) (keys []apartKey) {
	for _, k := range []apartKey{
		{holder: bus.Spawner, loss: "no secret can be read, so slipway restore refuses to go on"},
		{holder: bus.Builder, loss: "registries' credentials are lost; give each again with slipway registry add"},
		{holder: bus.Control, loss: "people who signed in with the identity provider must run slipway login again"},
	} {
		k.name = cluster.KeyFile(k.holder)
		k.public = contents.Meta[access.PublicRecord(k.holder)]
		if k.public != "" {
			keys = append(keys, k)
		}
	}
	return append(keys, apartKey{name: appFile(""), holder: bus.Fetcher,
		loss: "if slipway github setup made an App, pushes and private repositories stop working until you run that again"})
}

// find looks in a folder of keys, a data folder or a folder of credentials. It refuses a key that is not the backup's.
func (k *apartKey) find(dir string) error {
	for _, file := range []string{filepath.Join(dir, k.name), filepath.Join(dir, string(k.holder), k.name)} {
		text, err := os.ReadFile(file)
		switch {
		case errors.Is(err, os.ErrNotExist):
			continue
		case err != nil:
			return err
		case k.public != "" && !access.Fits(text, k.public):
			return fmt.Errorf("%s is not the key of this backup, whose public half is %s", file, k.public)
		case k.public == "":
			err = readJSON(file, new(savedApp), "the JSON that slipway github setup wrote")
		}
		if err == nil {
			k.text = text
		}
		return err
	}
	return nil
}

// installKey puts a key where the services of a platform look for it.
func (c *cli) installKey(k apartKey, credentials string) error {
	if credentials == "" {
		return c.placeKey(filepath.Join(c.data, k.name), k.text)
	}
	if err := c.placeKey(filepath.Join(credentials, string(k.holder), k.name), k.text); err != nil {
		return err
	}
	if k.holder != bus.Fetcher {
		return nil
	}
	var app savedApp
	if err := readJSON(appFile(filepath.Join(credentials, string(k.holder))), &app, "JSON"); err != nil {
		return err
	}
	app.Key = "" // the webhook needs only its secret
	text, err := json.Marshal(app)
	if err != nil {
		return err
	}
	return c.placeKey(appFile(filepath.Join(credentials, string(bus.Webhook))), text)
}

// placeKey keeps a different key that was there under another name, since something may be sealed to it.
func (c *cli) placeKey(file string, text []byte) error {
	old, err := os.ReadFile(file)
	switch {
	case err == nil && bytes.Equal(old, text):
		return nil
	case err == nil:
		aside := file + ".before-" + deployment.NewID()
		if err = writeBytes(aside, old); err == nil {
			c.notes.printf("Kept the key that was in %s as %s\n", file, filepath.Base(aside))
		}
	case errors.Is(err, os.ErrNotExist):
		err = os.MkdirAll(filepath.Dir(file), 0o700)
	}
	if err != nil {
		return err
	}
	return writeBytes(file, text)
}
