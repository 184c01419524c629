package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// place is a bucket, and the services that may use it. Control may do everything, and a writer may read.
type place struct {
	bucket           bucket
	name             string
	ttl              time.Duration
	readers, writers string
}

// bucket is a rawBucket, or Blobs.
type bucket interface {
	create(ctx context.Context, b *bus.Bus, name string, ttl time.Duration) error
	open(ctx context.Context, js jetstream.JetStream, name string) error
	sweep(ctx context.Context, s sweeper) error
	// prefixes begin the name of its stream, and its subjects.
	prefixes() (stream, subject string)
}

func (s *Store) layout() []place {
	const recording = "fetcher builder spawner gateway" // in the audit, by name
	return []place{
		{&s.Meta.raw, metaBucket, 0, "webhook " + recording, ""},
		{&s.Servers.raw, "servers", 0, "fetcher spawner gateway", ""},
		{&s.Deployments.raw, "deployments", 0, "", "fetcher builder spawner"},
		{&s.Instances.raw, "instances", 0, "gateway", "spawner"},
		{&s.Heads.raw, "heads", 0, "", "fetcher"},
		{&s.Traffic.raw, "traffic", 0, "", "spawner"},
		{&s.Reports.raw, "reports", ReportTTL, "", "fetcher"},
		{&s.Names.raw, "names", 0, "", "gateway"},
		{&s.Nodes.raw, "nodes", NodeTTL, "", "spawner"},
		{&s.Secrets.raw, "secrets", 0, "", "spawner"},
		{&s.Variables.raw, "variables", 0, "spawner", ""},
		{&s.Teams.raw, "teams", 0, recording, ""},
		{&s.Members.raw, "members", 0, recording, "gateway"},
		{&s.People.raw, "people", 0, "gateway", ""},
		{&s.Tokens.raw, "tokens", 0, "gateway", ""},
		{&s.Sessions.raw, "sessions", SessionTTL, "", "gateway"},
		{&s.Registries.raw, "registries", 0, "builder", ""},
		{&s.Builds.raw, "builds", 0, "", "builder"},
		{&s.Tickets.raw, "tickets", time.Hour, "", ""},
		{&s.Bundles.raw, "bundles", 0, "", ""},
		{&s.Slots.raw, "slots", SlotTTL, "", ""},
		{&s.Blobs, "blobs", 0, "gateway", "fetcher builder spawner"},
		{&s.Uploads, "uploads", time.Hour, "", "fetcher builder spawner"},
	}
}

func (p place) stream() string {
	prefix, _ := p.bucket.prefixes()
	return prefix + p.name
}

func (p place) writtenBy(service bus.Service) bool {
	return service == bus.Control || slices.Contains(strings.Fields(p.writers), string(service))
}

func (p place) readBy(service bus.Service) bool {
	return p.writtenBy(service) || slices.Contains(strings.Fields(p.readers), string(service))
}

// Grant is all that a service's credential may do.
func Grant(service bus.Service) bus.Grant {
	g := service.Grant()
	switch service {
	case bus.Control:
		return g
	case bus.Builder:
		g.Publish = append(g.Publish, "$KV."+metaBucket+"."+BuildersKey)
	case bus.Spawner:
		g.Publish = append(g.Publish, "$KV."+metaBucket+"."+RecipientKey)
	}
	for _, p := range new(Store).layout() {
		if p.readBy(service) {
			for _, api := range []string{"STREAM.INFO.@", "STREAM.MSG.GET.@", "DIRECT.GET.@.>", "CONSUMER.CREATE.@", "CONSUMER.*.@.>", "CONSUMER.MSG.NEXT.@.>"} {
				g.Publish = append(g.Publish, "$JS.API."+strings.Replace(api, "@", p.stream(), 1))
			}
		}
		if p.writtenBy(service) {
			g.Publish = append(g.Publish, p.subjects()+">", "$JS.API.STREAM.PURGE."+p.stream())
		}
	}
	return g
}

func (p place) subjects() string {
	_, prefix := p.bucket.prefixes()
	return prefix + p.name + "."
}
