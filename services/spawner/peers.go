package spawner

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// peerWait is how long a spawner has to answer another. One that does not is left out until it next renews its lease.
const peerWait = 2 * time.Second

// What spawners ask one another.
const (
	alive     = "alive"
	offering  = "offer"
	taking    = "take"
	occupying = "occupants"
	yielding  = "yield"
)

// runOf names one run of a node's spawner.
func runOf(node string, began time.Time) string {
	return node + "." + strconv.FormatInt(began.UnixNano(), 10)
}

func (s *Spawner) nodeChanged(entry store.Entry[time.Time]) {
	if entry.Deleted {
		s.peers.Delete(entry.Key)
	} else if entry.Key != s.node {
		s.peers.Store(entry.Key, runOf(entry.Key, entry.Value))
	}
}

// answerPeers answers other spawners until stop is called.
func (s *Spawner) answerPeers(ctx context.Context) (stop func(), err error) {
	var subscriptions []*nats.Subscription
	add := func(subscription *nats.Subscription, failed error) {
		subscriptions, err = append(subscriptions, subscription), errors.Join(err, failed)
	}
	prefix := bus.PeerSubject(runOf(s.node, s.began)) + "."
	add(answer(s, prefix+alive, func([]byte) bool { return true }))
	add(answer(s, prefix+offering, decoded(ctx, s.offer)))
	add(answer(s, prefix+taking, decoded(ctx, func(ctx context.Context, key string) bool { return s.take(ctx, key) == nil })))
	add(answer(s, prefix+occupying, decoded(ctx, s.occupantsOf)))
	add(answer(s, prefix+yielding, decoded(ctx, s.yield)))
	return func() {
		for _, subscription := range subscriptions {
			_ = subscription.Unsubscribe() // it fails only if the connection has closed
		}
	}, err
}

// answer replies to each request on a goroutine of its own.
func answer[Reply any](s *Spawner, subject string, reply func([]byte) Reply) (*nats.Subscription, error) {
	return s.Bus.Conn.Subscribe(subject, func(msg *nats.Msg) {
		go func() { _ = msg.Respond([]byte(mcp.JSON(reply(msg.Data)))) }() // whoever asked gives up if this is lost
	})
}

func decoded[Question, Reply any](ctx context.Context, reply func(context.Context, Question) Reply) func([]byte) Reply {
	return func(data []byte) (none Reply) {
		var question Question
		if json.Unmarshal(data, &question) != nil {
			return none
		}
		return reply(ctx, question)
	}
}

func ask[Reply any](ctx context.Context, s *Spawner, run, verb string, question any) (reply Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, peerWait)
	defer cancel()
	msg, err := s.Bus.Conn.RequestWithContext(ctx, bus.PeerSubject(run)+"."+verb, []byte(mcp.JSON(question)))
	if err == nil {
		err = json.Unmarshal(msg.Data, &reply)
	}
	return reply, err
}

// askAll returns the replies of the other spawners, by run.
func askAll[Reply any](ctx context.Context, s *Spawner, verb string, question any) map[string]Reply {
	var mu sync.Mutex
	var asking sync.WaitGroup
	replies := map[string]Reply{}
	for node, run := range s.peers.Range {
		asking.Go(func() {
			if reply, err := ask[Reply](ctx, s, run.(string), verb, question); err == nil {
				mu.Lock()
				defer mu.Unlock()
				replies[run.(string)] = reply
			} else if ctx.Err() == nil {
				s.peers.CompareAndDelete(node, run)
			}
		})
	}
	asking.Wait()
	return replies
}
