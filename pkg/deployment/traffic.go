package deployment

import (
	"cmp"
	"slices"
	"time"
)

// MaxDestinations bounds each list of a Traffic.
const MaxDestinations = 100

// Traffic is where a server's processes went, and where they were not let go, the latest first.
type Traffic struct {
	Reached []Destination `json:"reached,omitempty"`
	Denied  []Destination `json:"denied,omitempty"`
}

// Destination is written as the egress rule that allows it. A name with no port is a refused lookup.
type Destination struct {
	Address string    `json:"address"`
	Count   int       `json:"count"`
	Last    time.Time `json:"last"`
}

// Add counts more traffic in, and forgets the oldest destinations beyond the limit.
func (t *Traffic) Add(more Traffic) {
	t.Reached, t.Denied = tally(t.Reached, more.Reached), tally(t.Denied, more.Denied)
}

func tally(all, more []Destination) []Destination {
	for _, d := range more {
		i := slices.IndexFunc(all, func(known Destination) bool { return known.Address == d.Address })
		if i < 0 {
			all = append(all, d)
			continue
		}
		all[i].Count += d.Count
		if d.Last.After(all[i].Last) {
			all[i].Last = d.Last
		}
	}
	slices.SortFunc(all, func(a, b Destination) int { return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.Address, b.Address)) })
	return all[:min(len(all), MaxDestinations)]
}
