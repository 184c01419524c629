// Package store is the truth: typed records in NATS KV, and blobs in the Object Store. It knows every
// bucket. Buckets are split by who may read them.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// NodeTTL is how long a spawner stays alive in the eyes of others after it last said so.
const NodeTTL = 15 * time.Second

// SessionTTL is how long a client's session outlasts its last use.
const SessionTTL = 30 * 24 * time.Hour

// ReportTTL is how long it is remembered which status a commit was given.
const ReportTTL = 7 * 24 * time.Hour

// RecipientKey is where Meta holds the spawners' public key.
const RecipientKey = "recipient"

// Store is one service's view of the buckets.
type Store struct {
	Servers     Bucket[deployment.Server]     // by id
	Deployments Bucket[deployment.Deployment] // by server.deployment
	Instances   Bucket[deployment.Instance]   // by server.member
	Heads       Bucket[deployment.Head]       // by server
	Traffic     Bucket[deployment.Traffic]    // by server
	Reports     Bucket[Report]                // by server.commit
	Names       Bucket[string]                // ids by NameKey; creating an entry claims the name
	Nodes       Bucket[time.Time]             // when each living spawner last spoke, by node
	Secrets     Bucket[[]byte]                // sealed values by owner.id: a team, a server or a member
	Variables   Bucket[deployment.Variables]  // a team's by its id, and a member's by server.member
	Teams       Bucket[Team]                  // by id
	Members     Bucket[Member]                // by id
	People      Bucket[Person]                // by PersonKey
	Tokens      Bucket[Token]                 // by the hash of the secret
	Sessions    Bucket[Session]               // by id
	Registries  Bucket[[]Registry]            // by team
	Builds      Bucket[[]string]              // keys of the deployments that were given a turn to build, by team
	Tickets     Bucket[Ticket]                // by the id of the token that asked for it
	Bundles     Bucket[Bundle]                // by token.upload
	Slots       Bucket[struct{}]              // held by agents' deploys: caller.token, and slot.number
	Meta        Bucket[string]

	Blobs   Blobs // named server/deployment/id
	Uploads Blobs // bundles that wait an hour at most for their deployment
}

// Open opens the buckets, creating those that are missing.
func Open(ctx context.Context, js jetstream.JetStream) (*Store, error) {
	s := Store{Uploads: Blobs{pace: true}}
	err := errors.Join(
		s.Servers.open(ctx, js, "servers", 0),
		s.Deployments.open(ctx, js, "deployments", 0),
		s.Instances.open(ctx, js, "instances", 0),
		s.Heads.open(ctx, js, "heads", 0),
		s.Traffic.open(ctx, js, "traffic", 0),
		s.Reports.open(ctx, js, "reports", ReportTTL),
		s.Names.open(ctx, js, "names", 0),
		s.Nodes.open(ctx, js, "nodes", NodeTTL),
		s.Secrets.open(ctx, js, "secrets", 0),
		s.Variables.open(ctx, js, "variables", 0),
		s.Teams.open(ctx, js, "teams", 0),
		s.Members.open(ctx, js, "members", 0),
		s.People.open(ctx, js, "people", 0),
		s.Tokens.open(ctx, js, "tokens", 0),
		s.Sessions.open(ctx, js, "sessions", SessionTTL),
		s.Registries.open(ctx, js, "registries", 0),
		s.Builds.open(ctx, js, "builds", 0),
		s.Tickets.open(ctx, js, "tickets", time.Hour),
		s.Bundles.open(ctx, js, "bundles", 0),
		s.Slots.open(ctx, js, "slots", SlotTTL),
		s.Meta.open(ctx, js, "meta", 0),
		s.Blobs.open(ctx, js, "blobs", 0),
		s.Uploads.open(ctx, js, "uploads", time.Hour),
	)
	if err != nil {
		return nil, fmt.Errorf("cannot open the store: %w", err)
	}
	return &s, nil
}
