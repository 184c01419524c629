package backup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Contents is what a backup holds.
type Contents struct {
	Servers   int
	Instances []Instance
	// Meta has the public half of each key that has been used.
	Meta map[string]string
}

// Instance is one that has data, by the names that people know it by.
type Instance struct {
	Team   string `json:"team"`
	Server string `json:"server"`
	Member string `json:"member"`
	// Lacking says why its data is not in the backup.
	Lacking string `json:"lacking,omitempty"`

	Removed bool            `json:"-"` // its server was
	Data    deployment.Blob `json:"-"`
}

// named is what teams, servers and members have in common.
type named struct {
	Team, Name string
	Removed    json.RawMessage
}

// Check reads a whole backup, and returns what it holds if it is sound.
func Check(from io.Reader) (Contents, error) {
	var (
		s                       store.Store
		instances               []saved
		c                       = Contents{Meta: map[string]string{}}
		teams, servers, members = map[string]named{}, map[string]named{}, map[string]named{}
		meta                    = s.Name(&s.Meta)
		names                   = map[string]map[string]named{s.Name(&s.Teams): teams, s.Name(&s.Servers): servers, s.Name(&s.Members): members}
	)
	err := read(from, func(e entry, value []byte, _ io.Reader) (err error) {
		switch {
		case e.Kind == instance:
			instances = append(instances, saved{})
			err = json.Unmarshal(value, &instances[len(instances)-1])
		case e.Kind == record && e.Bucket == meta:
			err = note(c.Meta, e.Name, value)
		case e.Kind == record && names[e.Bucket] != nil:
			err = note(names[e.Bucket], e.Name, value)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		return nil
	})
	for _, server := range servers {
		if server.Removed == nil {
			c.Servers++
		}
	}
	for _, i := range instances {
		server := servers[i.Server]
		c.Instances = append(c.Instances, Instance{
			Team: teams[server.Team].Name, Server: server.Name, Member: cmp.Or(members[i.Member].Name, i.Member),
			Lacking: i.Lacking, Removed: server.Removed != nil, Data: i.Saved,
		})
	}
	return c, err
}

func note[T any](records map[string]T, key string, value []byte) error {
	if len(value) == 0 {
		delete(records, key)
		return nil
	}
	var record T
	err := json.Unmarshal(value, &record)
	records[key] = record
	return err
}

// Lacking returns the instances whose data is not in the backup.
func (c Contents) Lacking() (lacking []Instance) {
	for _, i := range c.Instances {
		if i.Lacking != "" {
			lacking = append(lacking, i)
		}
	}
	return lacking
}

// Blobs passes fn each blob of a backup.
func Blobs(from io.Reader, fn func(name string, r io.Reader) error) error {
	return read(from, func(e entry, _ []byte, body io.Reader) error {
		if e.Kind != blob {
			return nil
		}
		return fn(e.Name, body)
	})
}
