package dashboard

import (
	"fmt"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/printable"
)

// plain is for text from a repository or a server. Templates escape it as well.
func plain(text string) string { return printable.Text(text) }

func clip(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// sentence makes one of an error of the API's, unless it begins with a name, whose case matters.
func sentence(message string) string {
	message = forBrowser(message)
	first, _, _ := strings.Cut(message, " ")
	if strings.Contains(" a an another every none only the there this you your ", " "+first+" ") && first != "" {
		message = strings.ToUpper(first[:1]) + message[1:]
	}
	return plain(message)
}

// count is such as "1 tool" or "2 tools".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// relative has no seconds, or a live region would change with each.
func relative(t, now time.Time) string {
	const day = 24 * time.Hour
	var span string
	switch gap := now.Sub(t).Abs(); {
	case gap < time.Minute:
		return "just now"
	case gap < time.Hour:
		span = count(int(gap/time.Minute), "minute")
	case gap < day:
		span = count(int(gap/time.Hour), "hour")
	case gap < 60*day:
		span = count(int(gap/day), "day")
	default:
		return t.UTC().Format("2 Jan 2006")
	}
	if t.After(now) {
		return "in " + span
	}
	return span + " ago"
}
