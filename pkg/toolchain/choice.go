package toolchain

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"
)

const maxConstraint = 256

// constraint is a repository's demand on a runtime's version.
type constraint struct {
	text   string
	allows func(candidate) bool
}

// choice is the outcome of weighing the host's runtimes against constraints.
type choice struct {
	selected     *candidate // nil when none fits
	reason       string
	alternatives []string // versions that would have done
	skipped      []string // versions passed over, each with why
}

func parseConstraints(texts []string, parse func(string) (constraint, error)) ([]constraint, error) {
	var all []constraint
	for _, text := range texts {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		if len(text) > maxConstraint {
			return nil, fmt.Errorf("the version constraint %.40q… is over %d characters; shorten it", text, maxConstraint)
		}
		c, err := parse(text)
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

func meetsAll(c candidate, constraints []constraint) bool {
	return !slices.ContainsFunc(constraints, func(k constraint) bool { return !k.allows(c) })
}

// allowed returns the candidates that meet every constraint, and notes the rest as skipped.
func (ch *choice) allowed(all []candidate, constraints []constraint) []candidate {
	var fit []candidate
	for _, c := range all {
		if i := slices.IndexFunc(constraints, func(k constraint) bool { return !k.allows(c) }); i >= 0 {
			ch.skipped = append(ch.skipped, fmt.Sprintf("%s: not allowed by %s", c.Version, constraints[i].text))
		} else {
			fit = append(fit, c)
		}
	}
	return fit
}

func (ch *choice) take(from []candidate, i int, reason string, constraints []constraint) {
	ch.selected, ch.reason = &from[i], reason
	if len(constraints) > 0 {
		ch.reason += "; meets " + wanted(constraints)
	}
	ch.alternatives = slices.Delete(versions(from), i, i+1)
}

func (ch *choice) record(log *slog.Logger, began time.Time) {
	name := ch.selected.Name
	log.Info("chose "+name, "operation", name+"_version_selection_complete",
		"selected_version", ch.selected.Version, "selected_path", ch.selected.Path, "reason", ch.reason,
		"alternatives", ch.alternatives, "skipped", append([]string{}, ch.skipped...),
		"duration_ms", time.Since(began).Milliseconds())
}

func wanted(constraints []constraint) string {
	if len(constraints) == 0 {
		return "any version"
	}
	texts := make([]string, len(constraints))
	for i, c := range constraints {
		texts[i] = c.text
	}
	return strings.Join(texts, " and ")
}
