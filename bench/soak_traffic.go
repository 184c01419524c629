package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	slipway "github.com/slipway-mcp/slipway/pkg/client"
)

// visitor is the member whose sessions come and go, so that they push out no others.
const visitor = "visitor"

// activities returns all that a soak does, and apart from that, a caller whose server never changes or sleeps.
func (k *soak) activities(s *stage) (all []activity, steady activity, err error) {
	_, err = k.api.AddMember(s.ctx, slipway.Member{Name: visitor})
	if err := cmp.Or(err, k.add(s, "steady"), k.add(s, "sleeper")); err != nil {
		return nil, steady, err
	}
	held, heldErr := k.join(s, "steady", "")
	sleeper, sleeperErr := k.join(s, "sleeper", "")
	server, serverErr := k.endpoint(s, "steady", visitor)
	team, teamErr := k.endpoint(s, "", visitor)
	if err := cmp.Or(heldErr, sleeperErr, serverErr, teamErr); err != nil {
		return nil, steady, err
	}
	all = []activity{
		{"adding and removing", 4 * time.Second, k.addAndRemove},
		{"sleeping and waking", 0, func(s *stage) error { return k.wake(s, sleeper) }},
		{"closing sessions", 500 * time.Millisecond, func(s *stage) error { return k.visit(s, server, "echo", closed) }},
		{"abandoning sessions", 400 * time.Millisecond, func(s *stage) error { return k.visit(s, team, "steady__echo", abandoned) }},
	}
	for _, t := range k.sites {
		// The calls are slow, so that every swap meets one.
		all = append(all, activity{"deploying " + t.name, 4 * time.Second, t.cycle},
			activity{"calling " + t.name, 0, func(s *stage) error { return k.callOnce(s, t.session, "echo", 200*time.Millisecond) }})
	}
	c, err := dial(s, held)
	if err != nil {
		return nil, steady, err
	}
	return all, activity{"calling steady", 25 * time.Millisecond, func(*stage) error {
		return cmp.Or(c.conn.SetDeadline(time.Now().Add(stepTimeout)), k.echo(c, "echo", 0))
	}}, request(s, http.MethodGet, held)
}

func (k *soak) add(s *stage, name string) error {
	source, _ := filepath.Abs(versioned)
	_, err := k.cli(s, "deploy", source, "--name", name, "--env", "SECRET="+rand.Text())
	return err
}

// addAndRemove gives each server a new name, and removes it with a session and its stream open.
func (k *soak) addAndRemove(s *stage) error {
	name := fmt.Sprint("brief-", k.done.all(removals))
	if err := k.add(s, name); err != nil {
		return err
	}
	session, err := k.join(s, name, "")
	if err != nil {
		return err
	}
	k.done.add(abandoned)
	defer k.done.add(removals)
	return cmp.Or(request(s, http.MethodGet, session), k.callOnce(s, session, "echo", 0), k.api.Remove(s.ctx, name, true))
}

// wake calls an instance, lets it fall asleep, and calls it again. On a busy machine it may be dormant before it is seen frozen.
func (k *soak) wake(s *stage, session endpoint) error {
	called, asleep := time.Now(), ""
	if err := k.callOnce(s, session, "echo", 0); err != nil {
		return err
	}
	if err := k.await(s.ctx, "asleep", 200*time.Millisecond, func() bool {
		server, _ := k.api.Status(s.ctx, "sleeper")
		for _, i := range server.Instances {
			if i.Member != visitor && i.Since.After(called) {
				asleep = string(i.State)
			}
		}
		return asleep == dormant || asleep == frozen && k.done.all(frozen) <= k.done.all(dormant)
	}); err != nil {
		return err
	}
	k.done.add(asleep)
	return k.callOnce(s, session, "echo", 0)
}

// visit opens a session and its stream, and calls. It then ends the session, or walks away in the middle of another call.
func (k *soak) visit(s *stage, e endpoint, tool, ending string) error {
	session, err := openSession(s, e)
	if err != nil {
		return err
	}
	k.done.add(ending)
	if err := cmp.Or(request(s, http.MethodGet, session), k.callOnce(s, session, tool, 0)); err != nil {
		return err
	}
	if ending == closed {
		return request(s, http.MethodDelete, session)
	}
	c, err := dial(s, session)
	if err != nil {
		return err
	}
	if err = cmp.Or(c.conn.SetReadDeadline(time.Now().Add(50*time.Millisecond)), k.echo(c, tool, time.Second)); errors.Is(err, os.ErrDeadlineExceeded) {
		return nil
	}
	return err
}

func (k *soak) callOnce(s *stage, session endpoint, tool string, takes time.Duration) error {
	c, err := dial(s, session)
	if err != nil {
		return err
	}
	return k.echo(c, tool, takes)
}

// echo gives each call an id and a text of its own.
func (k *soak) echo(c *client, tool string, takes time.Duration) error {
	c.id = k.done.add(calls)
	text := fmt.Sprintf(`"call %07d"`, c.id)
	return c.call(tool, fmt.Sprintf(`{"text":%s,"after":%d}`, text, takes.Milliseconds()), []byte(text))
}

// answered reports whether the last answer had a text.
func (c *client) answered(text string) bool {
	return bytes.Contains(c.answer.Bytes(), []byte(`"text":"`+text+`"`))
}

// request sends a session's DELETE, or its GET, whose stream is read until the stage ends.
func request(s *stage, method string, session endpoint) error {
	r, err := http.NewRequestWithContext(s.ctx, method, session.URL, nil)
	if err != nil {
		return err
	}
	r.Header.Set("Accept", "text/event-stream")
	for name, value := range session.Headers {
		r.Header.Set(name, value)
	}
	r.Close = true
	response, err := http.DefaultClient.Do(r) //nolint:bodyclose // its reader closes it
	if err != nil {
		return err
	}
	go func() { _, _ = io.Copy(io.Discard, response.Body); _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s", method, response.Status)
	}
	return nil
}

// endpoint is a server's, or with no name the team's, for a member or else the operator.
func (p *platform) endpoint(s *stage, server, member string) (endpoint, error) {
	connection, err := p.api.Connect(s.ctx, slipway.ConnectRequest{Server: server, Member: member})
	e := connection.Servers[cmp.Or(server, "default")]
	return endpoint{e.URL, e.Headers}, err
}

// join opens a session there.
func (p *platform) join(s *stage, server, member string) (endpoint, error) {
	e, err := p.endpoint(s, server, member)
	if err != nil {
		return e, err
	}
	return openSession(s, e)
}
