package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// maxNames bounds the text of a hint. No ref, account or repository comes near it.
const maxNames = 4096

// payload is the little that is read of any event.
type payload struct {
	Action, Ref, SHA, Context string

	CheckRun   check `json:"check_run"`
	CheckSuite check `json:"check_suite"`
	Repository struct {
		ID            int64
		FullName      string `json:"full_name"`
		DefaultBranch string `json:"default_branch"`
	}
	Installation struct{ Account struct{ Login string } }
}

type check struct {
	SHA string `json:"head_sha"`
}

// hintOf gives the zero hint for an event that changes nothing. A nil body is one that was not
// kept, and gives a hint to look everywhere.
func hintOf(event string, body []byte) (bus.Hint, error) {
	var hint bus.Hint
	switch event {
	case "push":
		hint.Change = bus.RefChanged
	case "check_run", "check_suite", "status":
		hint.Change = bus.ChecksChanged
	case "repository", "installation", "installation_repositories":
		hint.Change = bus.AccessChanged
	}
	if hint.Change == "" || body == nil {
		return hint, nil
	}
	p, err := decode(body)
	if err != nil {
		return bus.Hint{}, refusal{http.StatusBadRequest, "the body is neither an event in JSON nor a form with one as its payload"}
	}
	hint.Repository = p.Repository.ID
	hint.FullName = p.Repository.FullName
	hint.DefaultBranch = p.Repository.DefaultBranch
	hint.Account = p.Installation.Account.Login
	hint.Ref = p.Ref
	hint.Commit = cmp.Or(p.CheckRun.SHA, p.CheckSuite.SHA, p.SHA)
	if len(hint.Account)+len(hint.Commit)+len(hint.Ref)+len(hint.FullName)+len(hint.DefaultBranch) > maxNames {
		return bus.Hint{}, refusal{http.StatusBadRequest, "the event's names are longer than GitHub allows"}
	}
	ownStatus := strings.HasPrefix(p.Context, deployment.StatusPrefix)
	unfinishedCheck := strings.HasPrefix(event, "check_") && p.Action != "completed"
	if ownStatus || unfinishedCheck {
		return bus.Hint{}, nil
	}
	return hint, nil
}

// decode goes by the body and not by its Content-Type, which is not signed.
func decode(body []byte) (p payload, err error) {
	if bytes.HasPrefix(body, []byte("payload=")) {
		form, err := url.ParseQuery(string(body))
		if err != nil {
			return p, err
		}
		body = []byte(form.Get("payload"))
	}
	err = json.Unmarshal(body, &p)
	return p, err
}
