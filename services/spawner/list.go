package spawner

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

type listKey struct {
	method string
	modern bool
}

// list answers a request for tools or prompts from a process that is awake, or with what it listed
// with its member's secrets. It returns nothing when the catalog is to answer.
// A frozen process is thawed only for a change that nobody has fetched yet.
func (i *instance) list(ctx context.Context, client mcp.Client, m mcp.Message, emit func(string) error) string {
	key := listKey{m.Method, client.Modern}
	i.mu.Lock()
	p := i.current
	if p == nil || p.frozen.Load() && !p.announced.Load() {
		live, own := i.want.Live, i.ownVariables()
		i.mu.Unlock()
		return i.listAsleep(live, own, client, m)
	}
	if known, ok := p.lists.Load(key); ok && p.frozen.Load() {
		i.mu.Unlock()
		return known.(mcp.Message).WithID(m.ID)
	}
	i.use(p)
	i.mu.Unlock()
	defer i.release(p, false)

	response, err := p.peer.Call(ctx, client, m, emit)
	if err != nil {
		return ""
	}
	if listed := mcp.Trusted(response); p.announced.Load() && listed.Result != "" {
		p.lists.Store(key, listed)
	}
	return response
}

// rememberFor bounds what asking for a member's lists adds to their first start.
const rememberFor = 5 * time.Second

// remembered is what a release listed with a member's own secrets. It is kept on the node that has their data.
type remembered struct {
	Since string
	Own   map[string]string // ids
	Lists map[string]json.RawMessage
}

func (i *instance) listsFile() string { return filepath.Join(i.Dir, "lists", i.server+"."+i.member) }

// recall returns the lists of a release with a member's secrets, if they are known.
func (i *instance) recall(live *deployment.Pointer, own map[string]string) map[string]json.RawMessage {
	if len(own) == 0 {
		return nil
	}
	var known remembered
	text, err := os.ReadFile(i.listsFile())
	if err != nil || json.Unmarshal(text, &known) != nil || known.Since != live.Since || !maps.Equal(known.Own, own) {
		return nil
	}
	return known.Lists
}

// remember asks a new process for its lists, unless they are the gate's or are known. If that fails,
// the next start tries again.
func (i *instance) remember(ctx context.Context, p *process, own map[string]string) {
	if len(own) == 0 || i.recall(p.pointer, own) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, rememberFor)
	defer cancel()
	var gates mcp.Catalog
	theirs, err := p.peer.Catalog(ctx)
	if err == nil {
		err = i.saveLists(remembered{Since: p.pointer.Since, Own: own, Lists: theirs.Lists})
	}
	if err == nil {
		err = i.Store.Blobs.Get(ctx, p.pointer.Handshake.Catalog.Name, func(r io.Reader) error { return json.NewDecoder(r).Decode(&gates) })
	}
	if err != nil {
		p.output.Printf("slipway: its lists could not be remembered: %s", p.output.Mask(err.Error()))
	}
	if mcp.JSON(theirs.Lists) != mcp.JSON(gates.Lists) {
		i.mu.Lock()
		defer i.mu.Unlock()
		i.announce(mcp.ToolsChanged, mcp.PromptsChanged)
	}
}

func (i *instance) saveLists(lists remembered) error {
	if err := os.MkdirAll(filepath.Dir(i.listsFile()), 0o700); err != nil {
		return err
	}
	return os.WriteFile(i.listsFile(), []byte(mcp.JSON(lists)), 0o600)
}

// listAsleep answers from the member's own lists, or returns nothing.
func (i *instance) listAsleep(live *deployment.Pointer, own map[string]string, client mcp.Client, m mcp.Message) string {
	list, known := i.recall(live, own)[m.Method]
	if !known {
		return ""
	}
	return client.Respond(m, mcp.Text(list))
}
