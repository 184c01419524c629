package egress

import (
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// Synthetic addresses come from a block that is allocated but serves nothing
// on the internet, since servers' own SSRF filters refuse every reserved one.
var synthetic = netip.MustParsePrefix("29.77.0.0/18")

const (
	answerSeconds  = 60
	nameCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-_."
)

// names gives each name that a sandbox looks up an address of its own. No query
// leaves the sandbox: the real address is found, and vetted, when it connects.
type names struct {
	resolves func(name string) bool // nil if all do

	mu     sync.Mutex
	last   netip.Addr
	byName map[string]netip.Addr
	byAddr map[netip.Addr]string
}

func newNames() *names {
	return &names{byName: map[string]netip.Addr{}, byAddr: map[netip.Addr]string{}}
}

// address reuses the oldest address once the block is full.
func (n *names) address(name string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	if addr, ok := n.byName[name]; ok {
		return addr
	}
	n.last = n.last.Next()
	if !synthetic.Contains(n.last) {
		n.last = synthetic.Addr().Next()
	}
	delete(n.byName, n.byAddr[n.last])
	n.byName[name], n.byAddr[n.last] = n.last, name
	return n.last
}

// endpoint is what the sandbox meant when it connected to addr.
func (n *names) endpoint(to netip.AddrPort) endpoint {
	n.mu.Lock()
	defer n.mu.Unlock()
	if name, ok := n.byAddr[to.Addr()]; ok {
		return endpoint{name, to.Port()}
	}
	return endpoint{to.Addr().String(), to.Port()}
}

// answer replies to a DNS query, or returns nil when it is not one. Only A queries get a record.
func (n *names) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	name := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	switch {
	case name == "" || strings.Trim(name, nameCharacters) != "" || n.resolves != nil && !n.resolves(name):
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: answerSeconds},
			Body:   &dnsmessage.AResource{A: n.address(name).As4()},
		}}
	}
	packed, err := reply.Pack()
	if err != nil {
		return nil
	}
	return packed
}

// serve answers queries until conn is closed.
func (n *names) serve(conn net.PacketConn) {
	query := make([]byte, 512)
	for {
		size, from, err := conn.ReadFrom(query)
		if err != nil {
			return
		}
		if reply := n.answer(query[:size]); reply != nil {
			_, _ = conn.WriteTo(reply, from) // the resolver asks again
		}
	}
}
