package dashboard

import (
	"fmt"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/printable"
)

func clip(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// sentence words an error of the API's for a page. Only a common word gets a capital, since the case of a name matters.
func sentence(message string) string {
	message = forBrowser(message)
	first, _, _ := strings.Cut(message, " ")
	switch first {
	case "a", "an", "another", "every", "none", "only", "the", "there", "this", "you", "your":
		message = strings.ToUpper(first[:1]) + message[1:]
	}
	return printable.Text(message)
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

// excerpt is the start of a stranger's text, at a cost that does not grow with the rest.
func excerpt(text string, most int) string {
	if bytes := 4 * most; len(text) > bytes {
		text = text[:bytes] + "…"
	}
	return clip(printable.Text(text), most)
}
