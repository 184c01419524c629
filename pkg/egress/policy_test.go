package egress

import (
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// Nothing in this file opens a socket.

func TestOnlyOrdinaryInternetAddressesArePublic(t *testing.T) {
	for want, addrs := range map[bool]string{
		true: "1.2.3.4 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.32.0.1 198.20.0.1 223.255.255.1 2600::1 2001:200::1",
		false: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254
			172.16.0.1 172.31.255.255 192.0.0.8 192.0.2.1 192.88.99.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1
			224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fec0::1 fd00:ec2::254 ff02::1 100::1 2001:db8::1 3fff::1 2600::1%eth0
			::ffff:10.0.0.1 ::ffff:1.2.3.4 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1`,
	} {
		for addr := range strings.FieldsSeq(addrs) {
			if isPublic(netip.MustParseAddr(addr)) != want {
				t.Errorf("isPublic(%s) is not %v", addr, want)
			}
		}
	}
}

func TestPolicyAllowsRegistriesAndPublicAddressesOfOthers(t *testing.T) {
	registries := []netip.AddrPort{netip.MustParseAddrPort("10.0.0.5:443")}
	own := []netip.Addr{netip.MustParseAddr("1.2.3.4")}
	for _, c := range []struct {
		to           string
		public, want bool
	}{
		{"1.2.3.5:22", true, true},
		{"1.2.3.5:443", false, false},
		{"1.2.3.4:443", true, false},
		{"10.0.0.5:443", false, true},
		{"10.0.0.5:22", true, false},
		{"10.0.0.6:443", true, false},
	} {
		if got := (Policy{Public: c.public}).allows(netip.MustParseAddrPort(c.to), registries, own); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestRegistryURLsGiveHostAndPort(t *testing.T) {
	got, err := Policy{Registries: []string{"https://u:p@a.test/x", "https://a.test:443", "http://a.test", "http://[::1]:81/"}}.registries()
	if want := []endpoint{{"a.test", 443}, {"a.test", 80}, {"::1", 81}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"", "a.test", "ftp://a.test", "http://a.test:0", "http://a.test:65536", "https://u:hush%@a.test"} {
		if _, err := (Policy{Registries: []string{bad}}).registries(); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}

func TestSyntheticAddressesLookPublicAndAreBounded(t *testing.T) {
	n := newNames()
	for i := range 20_000 {
		name := fmt.Sprint(i, ".test")
		addr := n.address(name)
		if back := n.endpoint(netip.AddrPortFrom(addr, 1)); !isPublic(addr) || back.host != name || n.address(name) != addr {
			t.Fatalf("%s got %s, which stands for %s", name, addr, back.host)
		}
	}
	if len(n.byName) >= 1<<14 || len(n.byName) != len(n.byAddr) {
		t.Errorf("%d names for %d addresses", len(n.byName), len(n.byAddr))
	}
}

func TestOnlyTheLatestDenialsAreKept(t *testing.T) {
	p, _ := newProxy(Policy{}, slog.Default())
	for i := range 100 {
		p.deny(fmt.Sprint(i / 2))
	}
	if len(p.denied) != maxDenied || p.denied[0] != "30" || p.denied[maxDenied-1] != "49" {
		t.Errorf("got %v", p.denied)
	}
}

func query(name string, kind dnsmessage.Type) []byte {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}
	packed, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	return packed
}

func FuzzAnswersAreWellFormedAndNamesArePlain(f *testing.F) {
	f.Add(query("Example.test.", dnsmessage.TypeA))
	f.Add(query("example.test.", dnsmessage.TypeAAAA))
	f.Add(query("a\x1b:b.", dnsmessage.TypeA))
	f.Add([]byte{0})
	f.Fuzz(func(t *testing.T, packet []byte) {
		n := newNames()
		var reply dnsmessage.Message
		if packed := n.answer(packet); packed != nil && (reply.Unpack(packed) != nil || !reply.Response) {
			t.Errorf("a broken reply: %x", packed)
		}
		for name := range n.byName {
			if strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == ':' || r > 'z' }) {
				t.Errorf("kept the name %q", name)
			}
		}
	})
}
