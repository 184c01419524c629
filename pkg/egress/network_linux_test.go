package egress

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"
)

// These tests connect to synthetic addresses, inside namespaces that have only
// a loopback. The one name behind them is localhost, where the test listens.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// echoServer sends back all that it is sent, once that has ended.
func echoServer(t *testing.T) uint16 {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			all, _ := io.ReadAll(conn)
			_, _ = conn.Write(all)
			_ = conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

// enter makes a namespace, and runs inside in it.
func enter(t *testing.T, policy Policy, inside func() error) *Network {
	t.Helper()
	var n *Network
	result := make(chan error)
	OnSpareThread(func() {
		var err error
		if n, err = Enter(policy, slog.New(slog.DiscardHandler)); err == nil {
			t.Cleanup(n.Close)
			err = inside()
		}
		result <- err
	})
	must(t, <-result)
	return n
}

// enterAndLookUp also returns the address that the namespace's DNS gives for localhost.
func enterAndLookUp(t *testing.T, policy Policy) (*Network, netip.Addr) {
	t.Helper()
	var dns net.Conn
	n := enter(t, policy, func() (err error) {
		dns, err = net.Dial("udp", "127.0.0.1:53")
		return err
	})
	defer dns.Close()
	must(t, dns.SetDeadline(time.Now().Add(10*time.Second)))
	_, err := dns.Write(query("LocalHost.", dnsmessage.TypeA))
	must(t, err)
	packet := make([]byte, 512)
	size, err := dns.Read(packet)
	must(t, err)
	var reply dnsmessage.Message
	must(t, reply.Unpack(packet[:size]))
	return n, netip.AddrFrom4(reply.Answers[0].Body.(*dnsmessage.AResource).A)
}

func echo(t *testing.T, n *Network, to netip.AddrPort, message []byte) error {
	conn, err := n.Dial(t.Context(), to)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	_, _ = conn.Write(message)
	_ = conn.(*net.TCPConn).CloseWrite()
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, message) {
		return errors.Join(fmt.Errorf("%d of %d bytes came back", len(got), len(message)), err)
	}
	return nil
}

func TestAnotherNameForARegistryIsAllowedOnItsPortAlone(t *testing.T) {
	registry, other := echoServer(t), echoServer(t)
	n, addr := enterAndLookUp(t, Policy{Public: true, Registries: []string{fmt.Sprint("http://127.0.0.1:", registry)}})
	must(t, echo(t, n, netip.AddrPortFrom(addr, registry), bytes.Repeat([]byte("0123456789"), 1<<20)))
	if echo(t, n, netip.AddrPortFrom(addr, other), []byte("x")) == nil {
		t.Error("reached a port that is not the registry's")
	}
	if want := []string{fmt.Sprint("localhost:", other)}; !slices.Equal(n.Denied(), want) {
		t.Errorf("denied %v, want %v", n.Denied(), want)
	}
}

func TestCloseEndsOpenConnections(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	n := enter(t, Policy{Registries: []string{"http://" + listener.Addr().String()}}, func() error { return nil })
	inside, err := n.Dial(t.Context(), netip.MustParseAddrPort(listener.Addr().String()))
	must(t, err)
	defer inside.Close()
	outside, err := listener.Accept()
	must(t, err)
	defer outside.Close()
	n.Close()
	must(t, outside.SetDeadline(time.Now().Add(10*time.Second)))
	if _, err := outside.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
		t.Errorf("got %v, want the connection ended", err)
	}
}

func TestZeroPolicyHasNoRoute(t *testing.T) {
	n := enter(t, Policy{}, func() error { return nil })
	if _, err := n.Dial(t.Context(), netip.AddrPortFrom(synthetic.Addr().Next(), 80)); !errors.Is(err, unix.ENETUNREACH) {
		t.Errorf("got %v, want no route", err)
	}
}

func TestUDPFailsAtOnce(t *testing.T) {
	var conn net.Conn
	enter(t, Policy{Public: true}, func() (err error) {
		conn, err = net.Dial("udp", netip.AddrPortFrom(synthetic.Addr().Next(), 443).String())
		return err
	})
	defer conn.Close()
	if _, err := conn.Write([]byte("x")); !errors.Is(err, unix.EPERM) {
		t.Errorf("got %v, want the send refused", err)
	}
}
