// Package store is the truth: typed records in NATS KV, and blobs in the Object Store. It knows every
// bucket. Buckets are split by who may read them.
package store

import (
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// NodeTTL is how long a spawner stays alive in the eyes of others after it last said so.
const NodeTTL = 15 * time.Second

// SessionTTL is how long a client's session outlasts its last use.
const SessionTTL = 30 * 24 * time.Hour

// ReportTTL is how long it is remembered which status a commit was given.
const ReportTTL = 7 * 24 * time.Hour

// SlotTTL is how long a slot stays taken after its holder last said so.
const SlotTTL = 15 * time.Second

// Where Meta holds public keys.
const (
	RecipientKey = "recipient" // the spawners'
	BuildersKey  = "builders"
)

// Store is one service's view of the buckets. Only those that layout gives it are open.
type Store struct {
	Servers     Bucket[deployment.Server]     // by id
	Deployments Bucket[deployment.Deployment] // by server.deployment
	Instances   Bucket[deployment.Instance]   // by server.member
	Heads       Bucket[deployment.Head]       // by server
	Traffic     Bucket[deployment.Traffic]    // by server
	Reports     Bucket[Report]                // by server.commit
	Names       Bucket[string]                // ids by NameKey; creating an entry claims the name
	Nodes       Bucket[time.Time]             // when each living spawner's run began, by node
	Secrets     Bucket[[]byte]                // sealed values by owner.id: a team, a server or a member
	Variables   Bucket[deployment.Variables]  // a team's by its id, and a member's by server.member
	Teams       Bucket[Team]                  // by id
	Members     Bucket[Member]                // by id
	People      Bucket[Person]                // by PersonKey
	Tokens      Bucket[Token]                 // by the hash of the secret
	Sessions    Bucket[Session]               // by id
	Registries  Bucket[[]Registry]            // by team
	Builds      Bucket[[]string]              // keys of the deployments that were given a turn to build, by team
	Tickets     Bucket[Ticket]                // by the id of the token that asked for it; a dashboard's link by link.hash
	Bundles     Bucket[Bundle]                // by token.upload
	Slots       Bucket[struct{}]              // held by agents' deploys (caller.token, slot.number), and by a backup
	Meta        Bucket[string]

	Blobs   Blobs // named server/deployment/id
	Uploads Blobs // bundles that wait an hour at most for their deployment
}
