package egress

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"
)

func TestANameThatResolvesToAPrivateAddressNeedsOpening(t *testing.T) {
	port, fence := echoServer(t), fenceOf(t, "public")
	rule := fmt.Sprint("localhost:", port)
	n, addr := enterAndLookUp(t, Policy{Fence: fence})
	if echo(t, n, netip.AddrPortFrom(addr, port), []byte("x")) == nil || !slices.Equal(n.Denied(), []string{rule}) {
		t.Errorf("denied %v, want %s", n.Denied(), rule)
	}
	fence.Set(rulesOf(t, rule))
	must(t, echo(t, n, netip.AddrPortFrom(addr, port), []byte("x")))
}

func TestTighterRulesEndOnlyTheConnectionsThatTheyForbid(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	cut, kept := listener.Addr().String(), fmt.Sprint("127.0.0.1:", echoServer(t))
	fence := fenceOf(t, cut+" "+kept)
	n := enter(t, Policy{Fence: fence}, func() error { return nil })
	ends := map[string]net.Conn{}
	for _, to := range []string{kept, cut} {
		ends[to], err = n.Dial(t.Context(), netip.MustParseAddrPort(to))
		must(t, err)
		defer ends[to].Close()
		must(t, ends[to].SetDeadline(time.Now().Add(time.Minute)))
	}
	outside, err := listener.Accept()
	must(t, err)
	defer outside.Close()
	must(t, outside.SetDeadline(time.Now().Add(time.Minute)))

	fence.Set(rulesOf(t, kept))
	for _, end := range []net.Conn{ends[cut], outside} {
		if _, err := end.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
			t.Errorf("got %v, want the connection ended", err)
		}
	}
	_, _ = ends[kept].Write([]byte("x"))
	must(t, ends[kept].(*net.TCPConn).CloseWrite())
	_, err = ends[kept].Read(make([]byte, 1))
	must(t, err)
}
