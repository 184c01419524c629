package bus

import (
	"slices"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// Service names a service, and its credential in a cluster.
type Service string

// The services.
const (
	Control Service = "control"
	Webhook Service = "webhook"
	Fetcher Service = "fetcher"
	Builder Service = "builder"
	Spawner Service = "spawner"
	Gateway Service = "gateway"
)

// Services lists them all. Control is first, as the others wait for what it creates.
func Services() []Service { return []Service{Control, Webhook, Fetcher, Builder, Spawner, Gateway} }

// inbox is the service's own, so that no other can listen to its replies.
func (s Service) inbox() string { return "_INBOX_" + string(s) }

// Grant is the subjects that a credential may use.
type Grant struct {
	Publish   []string `json:"publish"`
	Subscribe []string `json:"subscribe"`
}

// Grant is what a service needs, buckets aside. Only control may make a stream, since one can copy any other.
func (s Service) Grant() Grant {
	var g Grant
	replies := ReplySubject(">")
	reports := []string{"audit.>", trailSubject}
	works := func(job deployment.Job) []string {
		return slices.Concat(takes(jobs, string(job)), reports, []string{"job.>", "log.>"})
	}
	switch s {
	case Control:
		g = Grant{[]string{">"}, []string{replies, cancelPrefix + ">", trailSubject, planReplies + "*"}}
	case Webhook:
		g = Grant{Publish: []string{hintSubject}}
	case Fetcher:
		g = Grant{
			slices.Concat(works(deployment.Fetch), takes(hints, hintQueue), []string{Builder.inbox() + ".>", planReplies + "*"}),
			[]string{GitSubject, PlanSubject},
		}
	case Builder:
		g = Grant{Publish: append(works(deployment.Build), GitSubject)}
	case Spawner:
		g = Grant{
			append(works(deployment.Gate), replies, PeerSubject(">"), Spawner.inbox()+".>", Gateway.inbox()+".>", Control.inbox()+".>"),
			[]string{replies, CallSubject(">"), PlaceSubject, RotateSubject, PeerSubject(">"), SaveSubject("*")},
		}
	case Gateway:
		g = Grant{append(reports, replies, CallSubject(">"), PlaceSubject, sessionSubject), []string{replies, sessionSubject}}
	}
	g.Publish = append(g.Publish, "$JS.FC.>")
	g.Subscribe = append(g.Subscribe, s.inbox()+".>")
	return g
}

func takes(stream, queue string) []string {
	of := stream + "." + queue
	return []string{"$JS.API.CONSUMER.INFO." + of, "$JS.API.CONSUMER.MSG.NEXT." + of, "$JS.ACK." + of + ".>", "$JS.ACK.*.*." + of + ".>"}
}
