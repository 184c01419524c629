package spawner

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// minMasked spares logs the loss of every "1" and "on" that happens to be a variable's value.
const minMasked = 4

// minLeaf spares logs the words in a file of JSON, such as "service_account".
const minLeaf = 16

// masker hides secrets in a line of a log: as they are, line by line, in JSON, in URLs and as base64.
func masker(secrets map[string]string) func(string) string {
	var values, forms []string
	for name, value := range secrets {
		if value != placeholder(name) {
			values = append(values, value)
			values = append(values, leaves(value)...)
		}
	}
	for _, value := range values {
		quoted := mcp.JSON(value)
		forms = append(forms, value, quoted[1:len(quoted)-1], url.QueryEscape(value))
		if len(value) >= minMasked {
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(value)))
		}
		scheme, credentials, _ := strings.Cut(value, " ")
		if slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
			forms = append(forms, strings.TrimSpace(credentials))
		}
		for line := range strings.Lines(value) {
			forms = append(forms, strings.TrimSpace(line))
		}
	}
	// The longest comes first, so that a secret which begins with another is hidden whole.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range forms {
		if len(form) >= minMasked {
			pairs = append(pairs, form, "***")
		}
	}
	return strings.NewReplacer(pairs...).Replace
}

// leaves returns the long strings in a value that is JSON, since a server may print one alone.
func leaves(value string) (found []string) {
	value = strings.TrimPrefix(value, "\ufeff")
	decoder := json.NewDecoder(strings.NewReader(value))
	for {
		token, err := decoder.Token()
		if err != nil {
			return found
		}
		// A name is followed by a colon.
		rest := strings.TrimLeft(value[decoder.InputOffset():], " \t\r\n")
		if text, _ := token.(string); len(text) >= minLeaf && !strings.HasPrefix(rest, ":") {
			found = append(found, text)
		}
	}
}
