package main

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// load has clients make calls back to back, each waiting for its last answer.
type load struct {
	clients int
	call    func(*client) error
}

// outcome is every call's latency in seconds, and the time that they took together.
type outcome struct {
	latencies []float64
	took      time.Duration
}

func (o outcome) perSecond() float64 { return float64(len(o.latencies)) / o.took.Seconds() }

// run spreads the clients over the sessions. firstID keeps ids apart from an earlier run's in the same session.
func (l load) run(s *stage, sessions []endpoint, firstID int, duration time.Duration) (outcome, error) {
	clients := make([]*client, l.clients)
	for i := range clients {
		c, err := dial(s, sessions[i%len(sessions)])
		if err != nil {
			return outcome{}, err
		}
		defer c.conn.Close()
		c.id, clients[i] = firstID+i*idsPerClient, c
	}
	latencies, errs := make([][]float64, l.clients), make([]error, l.clients)
	var wg sync.WaitGroup
	began := time.Now()
	for i, c := range clients {
		wg.Go(func() {
			for sent, more := time.Now(), true; more; {
				errs[i] = l.call(c)
				answered := time.Now()
				latencies[i] = append(latencies[i], answered.Sub(sent).Seconds())
				sent, more = answered, errs[i] == nil && answered.Sub(began) < duration
			}
		})
	}
	wg.Wait()
	took := time.Since(began)
	return outcome{slices.Concat(latencies...), took}, cmp.Or(errs...)
}

const idsPerClient = 10_000_000
