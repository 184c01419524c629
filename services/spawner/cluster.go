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

var errLeaseExpired = errors.New("a node's lease has expired")

// watchPeers keeps the runs of the other spawners current until ctx ends.
func (s *Spawner) watchPeers(ctx context.Context) error {
	for {
		err := s.watchLeases(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if !errors.Is(err, errLeaseExpired) {
			return err
		}
	}
}

// watchLeases follows the leases until one goes unrenewed. No watch hears of an expiry, so only a new one forgets that node.
func (s *Spawner) watchLeases(ctx context.Context) error {
	renewed := map[string]time.Time{} // by node
	forgetOthers := func() error {
		for node := range s.peers.Range {
			if _, living := renewed[node.(string)]; !living {
				s.peers.Delete(node)
			}
		}
		return nil
	}
	return s.Store.Nodes.Watch(ctx, ">", forgetOthers, func(lease store.Entry[time.Time]) error {
		if lease.Deleted {
			delete(renewed, lease.Key)
			s.peers.Delete(lease.Key)
		} else if lease.Key != s.node {
			renewed[lease.Key] = time.Now()
			s.peers.Store(lease.Key, runOf(lease.Key, lease.Value))
		}
		for _, last := range renewed {
			if time.Since(last) > s.lease {
				return errLeaseExpired
			}
		}
		return nil
	})
}

// answerPeers answers other spawners until stop is called.
func (s *Spawner) answerPeers(ctx context.Context) (stop func(), err error) {
	var subscriptions []*nats.Subscription
	add := func(subscription *nats.Subscription, failed error) {
		subscriptions = append(subscriptions, subscription)
		err = errors.Join(err, failed)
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

// decoded adapts a function to answer. A question that cannot be read gets the zero reply.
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
