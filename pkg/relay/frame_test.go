package relay

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/nats-io/nats.go"
	"pgregory.net/rapid"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

func arrive(s *stream, f frame) { s.deliver(&nats.Msg{Reply: "peer", Data: f.appendTo(nil)}) }

func TestCallSurvivesEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		call := Call{Client: rapid.Make[mcp.Client]().Draw(t, "client"), Revision: rapid.Uint64().Draw(t, "revision")}
		call.Client.Capabilities = append([]byte(nil), call.Client.Capabilities...) // empty comes back as nil
		call.Client.Info = append([]byte(nil), call.Client.Info...)
		call.Message = mcp.Trusted(mcp.Request("1", "m", ""))
		if got, ok := decodeCall(string(call.head()) + call.Message.Raw); !ok || !reflect.DeepEqual(got, call) {
			t.Fatalf("got %+v, want %+v", got, call)
		}
	})
}

func TestTroubleInTransitIsNotTakenForARefusal(t *testing.T) {
	for name, c := range map[string]struct {
		happen func(*stream)
		want   error
	}{
		"garbage":       {func(s *stream) { s.deliver(&nats.Msg{Data: []byte("?")}) }, errLost},
		"missing chunk": {func(s *stream) { arrive(s, frame{kind: kindBeat, sent: 1}) }, errLost},
		"overlong message": {func(s *stream) {
			arrive(s, frame{size: 3, payload: []byte("ab")})
			arrive(s, frame{sent: 1, size: 3, payload: []byte("cd")})
		}, errLost},
		"silence": {func(s *stream) {
			for range maxSilence + 1 {
				s.beat()
			}
		}, errSilent},
	} {
		s := newStream(t.Context(), nil, "here", "there")
		c.happen(s)
		if _, _, err := s.receive(); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestHeartbeatsKeepALongCallOpen(t *testing.T) {
	s := newStream(t.Context(), nil, "here", "there")
	for range 10 * maxSilence {
		s.beat()
		arrive(s, frame{kind: kindBeat})
	}
	if err := s.ctx.Err(); err != nil {
		t.Error(err)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(frame{size: 4, payload: []byte("ab")}.appendTo(nil), frame{kind: kindFinal, sent: 1, size: 4, payload: []byte("cd")}.appendTo(nil))
	f.Add(append(Call{Client: mcp.Client{Connection: "c"}}.head(), `{"id":1}`...), []byte{})
	f.Fuzz(func(t *testing.T, a, b []byte) {
		decodeCall(string(a))
		s := newStream(t.Context(), nil, "here", "there")
		var payloads []byte
		for _, data := range [][]byte{a, b} {
			f, ok := decode(data)
			if ok && !bytes.Equal(f.appendTo(nil), data) {
				t.Fatalf("%x decodes to %+v", data, f)
			}
			if f.size > 1<<20 {
				return // only slow
			}
			if f.kind <= kindFinal {
				payloads = append(payloads, f.payload...)
			}
			s.deliver(&nats.Msg{Reply: "peer", Data: data})
		}
		s.end(errClosed)
		if message, _, err := s.receive(); err == nil && !bytes.HasPrefix(payloads, []byte(message)) {
			t.Fatalf("received %q from %q", message, payloads)
		}
	})
}
