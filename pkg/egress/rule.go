package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// MaxRules bounds a server's rules.
const MaxRules = 100

// The words of a rule.
const (
	Public        = "public"
	None          = "none"
	privatePrefix = "private:"
)

var namePattern = regexp.MustCompile(`^(\*\.)?([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z]([a-z0-9_-]{0,62})$`)

// Rule allows TCP to a name, to the names under one, to a block of addresses, or with none of those, to
// every public address.
type Rule struct {
	name  string
	block netip.Prefix
	port  uint16 // 0 for any
	// Private rules alone reach addresses that are not public, or are the host's.
	Private bool
}

// ParseRule reads [private:]HOST[:PORT], where HOST is public, a name, *.NAME, an address or a CIDR block.
func ParseRule(text string) (Rule, error) {
	r, err := parseRule(strings.TrimSpace(text))
	if err != nil {
		return Rule{}, fmt.Errorf("%.80q is not an egress rule: %w", text, err)
	}
	return r, nil
}

func parseRule(text string) (r Rule, err error) {
	if len(text) > 270 || strings.ContainsFunc(text, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return r, errors.New("give up to 270 ASCII characters with no space, and an international name in its xn-- form")
	}
	if strings.Contains(text, "://") {
		return r, errors.New("give the URL's host and port alone, such as api.example.com:443")
	}
	host, marked := strings.CutPrefix(strings.ToLower(text), privatePrefix)
	if before, port, err := net.SplitHostPort(host); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return r, errors.New("a port is one number from 1 to 65535")
		}
		host, r.port = before, uint16(number)
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		host = fmt.Sprintf("%s/%d", addr, addr.BitLen())
	}
	block, err := netip.ParsePrefix(host)
	switch name := strings.TrimSuffix(host, "."); {
	case err == nil && block.Addr().Is4In6():
		return r, errors.New("write an IPv4 address as IPv4")
	case err == nil && block != block.Masked():
		return r, fmt.Errorf("give the address alone, or the block %s", block.Masked())
	case err == nil:
		r.block = block
	case host == Public && !marked:
	case namePattern.MatchString(name) && name != Public && name != None && name+":" != privatePrefix:
		r.name = name
	default:
		return r, errors.New("give public, none, or a name, *.NAME, an address or a CIDR block, each with or without :PORT")
	}
	r.Private = marked || r.looksPrivate()
	if r.Private && r.port == 0 {
		return r, errors.New("a private destination needs a port, such as db.corp:5432 or [fd00::/8]:443")
	}
	return r, nil
}

// looksPrivate is true of what could only be meant as private. No private block is wider than a /7.
func (r Rule) looksPrivate() bool {
	if r.name != "" {
		return !hasPublicSuffix(r.name)
	}
	return r.block.Bits() >= 7 && !isPublic(r.block.Addr())
}

// String is the rule's one spelling.
func (r Rule) String() string {
	text := Public
	switch {
	case r.name != "":
		text = r.name
	case r.block.IsSingleIP():
		text = r.block.Addr().String()
	case r.block.IsValid():
		text = r.block.String()
	}
	if r.port != 0 {
		text = endpoint{text, r.port}.String()
	}
	if r.Private && !r.looksPrivate() {
		text = privatePrefix + text
	}
	return text
}

func (r Rule) everywhere() bool { return r.name == "" && !r.block.IsValid() }

func (r Rule) names(host string) bool {
	if suffix, wild := strings.CutPrefix(r.name, "*"); wild {
		return strings.HasSuffix(host, suffix)
	}
	return r.name != "" && r.name == host
}

// Rules are a server's policy. With none, it reaches nothing.
type Rules []Rule

// onlyPublic is the default. The zero Rule allows every public address.
func onlyPublic() Rules { return Rules{{}} }

// ParseRules reads rules as they are stored and typed. An empty list is the default: public.
func ParseRules(texts []string) (rules Rules, err error) {
	if len(texts) == 0 {
		return onlyPublic(), nil
	}
	if len(texts) > MaxRules {
		return nil, fmt.Errorf("a server may have %d egress rules, and these are %d; join some with a wildcard or a CIDR block", MaxRules, len(texts))
	}
	for _, text := range texts {
		if strings.EqualFold(strings.TrimSpace(text), None) {
			if len(texts) > 1 {
				return nil, errors.New("none cannot stand beside other egress rules; leave out it or them")
			}
			break
		}
		rule, err := ParseRule(text)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// Strings is the rules' one spelling: sorted, each once, and never empty.
func (rules Rules) Strings() (texts []string) {
	if len(rules) == 0 {
		return []string{None}
	}
	for _, r := range rules {
		texts = append(texts, r.String())
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// Open reports whether every public address is allowed, on every port.
func (rules Rules) Open() bool { return slices.Contains(rules, Rule{}) }

// opens reports whether an operator opened this very name and port.
func (rules Rules) opens(to endpoint) bool {
	return slices.Contains(rules, Rule{name: to.host, port: to.port, Private: true})
}

// resolves reports whether a host may be looked up. The lookup alone would carry data out.
func (rules Rules) resolves(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || slices.ContainsFunc(rules, func(r Rule) bool { return r.everywhere() || r.names(host) })
}

// allows is the whole decision on a connection that was meant for to, and goes to addr. That is the zero
// address if only a proxy can resolve the name. own holds the host's addresses.
func (rules Rules) allows(to endpoint, addr netip.Addr, own []netip.Addr) bool {
	public := isPublic(addr) && !slices.Contains(own, addr) || !addr.IsValid() && hasPublicSuffix(to.host)
	return rules.resolves(to.host) && slices.ContainsFunc(rules, func(r Rule) bool {
		// Whoever answers for an opened name must not be able to point it at a cloud's metadata service.
		named := r.names(to.host) && !addr.IsLinkLocalUnicast()
		return (r.port == 0 || r.port == to.port) && (public || r.Private) && (r.everywhere() || named || r.block.Contains(addr))
	})
}

// RuleFor returns the rule that allows a denied destination. That is a stranger's text, so there is none
// unless it is plainly one host.
func RuleFor(denied string) (Rule, bool) {
	rule, err := ParseRule(denied)
	return rule, err == nil && !rule.everywhere() && !strings.ContainsAny(denied, "*/")
}

// Advice gives the command that would allow the last of some denied destinations, if RuleFor has a rule.
func Advice(server string, denied ...string) string {
	last := denied[len(denied)-1]
	rule, ok := RuleFor(last)
	if !ok {
		rule, ok = RuleFor(last + ":1") // a private name whose lookup was refused
		last += ":PORT"
	}
	switch {
	case !ok:
		return "see slipway egress ls " + server
	case rule.Private:
		return fmt.Sprintf("if it should be reached, an operator can run slipway egress add %s %s", server, last)
	}
	return fmt.Sprintf("if it should be reached, run slipway egress add %s %s", server, last)
}
