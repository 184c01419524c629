package egress

import (
	"errors"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func rulesOf(t *testing.T, text string) Rules {
	t.Helper()
	rules, err := ParseRules(strings.Fields(text))
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func fenceOf(t *testing.T, text string) *Fence {
	t.Helper()
	fence := NewFence(func(string, bool) {})
	fence.Set(rulesOf(t, text))
	return fence
}

func TestRulesHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"": "public", "NONE": "none", "Public:443": "public:443", "API.Example.com. api.example.com": "api.example.com",
		"1.2.3.4/32:080": "1.2.3.4:80", "[2600:0::/32]:443 2600::1": "2600::1 [2600::/32]:443",
		"private:db.corp:1": "db.corp:1", "private:*.example.com:1": "private:*.example.com:1",
	} {
		if got := strings.Join(rulesOf(t, text).Strings(), " "); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestBadRulesSayWhatToWrite(t *testing.T) {
	for text, want := range map[string]string{
		"https://a.com/x": "host and port alone", "a.com:0": "1 to 65535", "a.com:1-9": "1 to 65535", "bücher.de": "xn--",
		"10.0.0.5": "needs a port", "db.corp": "needs a port", "private:a.com": "needs a port", "10.0.0.5/8:1": "10.0.0.0/8",
		"[::ffff:10.0.0.1]:1": "as IPv4", "none,a.com": "cannot stand beside", strings.Repeat("a.com,", MaxRules+1): "100",
		"*": "give public", "a.*.com": "give public", "2130706433:80": "give public", "0x7f.1:80": "give public",
		"private:public:1": "give public", "[fe80::1%eth0]:1": "give public", "-a.com": "give public", "": "give public",
	} {
		if _, err := ParseRules(strings.Split(text, ",")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

// Nothing is dialled here.
func TestRulesDecideOnTheAddress(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("9.9.9.1")}
	for _, c := range []struct {
		rules, host, addr string
		want              bool
	}{
		{"public", "a.com", "1.2.3.4", true},
		{"public", "a.com", "10.0.0.1", false},
		{"public", "a.com", "9.9.9.1", false},
		{"public", "a.com", "64:ff9b::a00:1", false},
		{"public", "a.com", "", true},
		{"public", "db.corp", "", false},
		{"public:80", "a.com", "1.2.3.4", false},
		{"none", "1.2.3.4", "1.2.3.4", false},
		{"a.com:443", "a.com", "2600::1", true},
		{"a.com:80", "a.com", "1.2.3.4", false},
		{"a.com", "1.2.3.4", "1.2.3.4", false},
		{"a.com", "x.a.com", "1.2.3.4", false},
		{"a.com", "a.com", "127.0.0.1", false},
		{"*.a.com", "x.y.a.com", "1.2.3.4", true},
		{"*.a.com", "a.com", "1.2.3.4", false},
		{"*.a.com", "xa.com", "1.2.3.4", false},
		{"1.2.3.0/24", "1.2.3.4", "1.2.3.4", true},
		{"1.2.3.0/24", "1.2.4.4", "1.2.4.4", false},
		{"1.2.3.0/24", "a.com", "1.2.3.4", false},
		{"0.0.0.0/0 ::/0 8.0.0.0/6", "10.0.0.1", "10.0.0.1", false},
		{"9.9.9.1", "9.9.9.1", "9.9.9.1", false},
		{"private:9.9.9.1:443", "9.9.9.1", "9.9.9.1", true},
		{"private:a.com:443", "a.com", "10.0.0.1", true},
		{"private:a.com:443", "a.com", "169.254.169.254", false},
		{"db.corp:443 public", "db.corp", "10.0.0.1", true},
		{"db.corp:443 public", "a.com", "10.0.0.1", false},
		{"db.corp:5432 public", "db.corp", "10.0.0.1", false},
		{"10.0.0.0/8:443 public", "a.com", "10.0.0.1", true},
	} {
		addr, _ := netip.ParseAddr(c.addr)
		if got := rulesOf(t, c.rules).allows(endpoint{c.host, 443}, addr, own); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestADenialNamesTheRuleThatWouldAllowIt(t *testing.T) {
	for addr, want := range map[string]string{"1.2.3.4": "a.com:443", "::ffff:10.0.0.1": "private:a.com:443"} {
		if err := fenceOf(t, "a.com:80").judge(endpoint{"a.com", 443}, netip.MustParseAddr(addr)); !errors.Is(err, Denial{want}) {
			t.Errorf("%s: got %v, want %s", addr, err, want)
		}
	}
	for denied, want := range map[string]string{
		"a.com": "reached, run slipway egress add s a.com", "db.corp": "an operator can run slipway egress add s db.corp:PORT",
		"public": "egress ls s", "--json": "egress ls s", plain("a;\x1bb") + ":1": "egress ls s",
	} {
		if got := Advice("s", denied); !strings.HasSuffix(got, want) {
			t.Errorf("%q: got %q", denied, got)
		}
	}
}

func TestUnderAnAllowListOtherNamesDoNotResolve(t *testing.T) {
	n := newNames()
	n.resolves = fenceOf(t, "*.a.com:443 1.2.3.4").resolves
	for name, want := range map[string]dnsmessage.RCode{"X.a.com.": dnsmessage.RCodeSuccess, "b.com.": dnsmessage.RCodeNameError} {
		var reply dnsmessage.Message
		if err := reply.Unpack(n.answer(query(name, dnsmessage.TypeA))); err != nil || reply.RCode != want {
			t.Errorf("%s: got %v, %v", name, reply.RCode, err)
		}
	}
}

func TestAProxyHearsOnlyOfWhatTheFenceAllows(t *testing.T) {
	upstream(t, "right")
	policy := Policy{Fence: fenceOf(t, "db.test:5432")}
	if _, err := policy.DialContext(t.Context(), "tcp", "other.test:5432"); !errors.Is(err, errDenied) {
		t.Errorf("got %v", err)
	}
	conn, err := policy.DialContext(t.Context(), "tcp", "db.test:5432")
	if err != nil {
		t.Fatal(err)
	}
	if greeting, _ := io.ReadAll(conn); string(greeting) != "db.test:5432" || conn.Close() != nil || len(policy.Fence.watchers) > 0 {
		t.Errorf("got %q, with %d watchers left", greeting, len(policy.Fence.watchers))
	}
}

func FuzzARuleReadsBackAsItIsSpelt(f *testing.F) {
	for _, seed := range []string{"public:1", "private:*.a.com:1", "[fd00::/8]:443", "1.2.3.4", "private:private:1", "private.:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := ParseRules([]string{text})
		if err != nil {
			return
		}
		if again, err := ParseRules(rules.Strings()); err != nil || !slices.Equal(again, rules) {
			t.Errorf("%q became %q: %v", text, rules.Strings(), err)
		}
	})
}
