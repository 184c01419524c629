package githubtest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
)

// A Delivery is a signed webhook. It may be sent at any time, in any order, and more than once.
type Delivery struct {
	ID, Event string
	Body      []byte
	Secret    string
}

// Push is the delivery for a branch, or a full ref, as it is now. One that does not exist was deleted.
func (r *Repo) Push(ref string) Delivery {
	if !strings.HasPrefix(ref, "refs/") {
		ref = "refs/heads/" + ref
	}
	sha, err := r.Head(ref)
	return r.Event("push", object{"ref": ref, "after": cmp.Or(sha, strings.Repeat("0", 40)), "deleted": err != nil})
}

// Event is a delivery about the repository, with more fields.
func (r *Repo) Event(event string, fields map[string]any) Delivery {
	repo, _ := r.server.find("", fmt.Sprint(r.ID))
	payload := object{"repository": repo.summary()}
	if strings.HasPrefix(event, "installation") {
		payload = object{"installation": object{"id": repo.installation, "account": object{"login": repo.owner}}}
	}
	maps.Copy(payload, fields)
	body, _ := json.Marshal(payload)
	return Delivery{ID: rand.Text(), Event: event, Body: body, Secret: r.server.WebhookSecret}
}

// Request is the delivery as GitHub would send it to the platform at a URL.
func (d Delivery) Request(ctx context.Context, platform string) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, platform+"/webhooks/github", bytes.NewReader(d.Body))
	if err != nil {
		return nil, err
	}
	mac := hmac.New(sha256.New, []byte(d.Secret))
	mac.Write(d.Body)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-GitHub-Event", d.Event)
	req.Header.Set("X-GitHub-Delivery", d.ID)
	req.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	return req, nil
}

// Send delivers to the platform at a URL. Any answer but 2xx is an error.
func (d Delivery) Send(ctx context.Context, platform string) error {
	req, err := d.Request(ctx, platform)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %s: %s", resp.Status, text)
	}
	return err
}
