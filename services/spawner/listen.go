package spawner

import (
	"context"
	"maps"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/relay"
)

// maxUnheard bounds the notifications that wait for one slow listener. Later ones are dropped.
const maxUnheard = 256

// listener is a client's open stream of notifications. It keeps nothing awake.
type listener struct {
	client  mcp.Client
	methods map[string]bool
	uris    map[string]bool
	queue   chan string
	end     func()
}

func (l *listener) wants(m mcp.Message) bool {
	switch m.Method {
	case mcp.ResourceUpdated:
		return l.uris[m.Param("uri").Str]
	case mcp.ToolsChanged, mcp.PromptsChanged, mcp.ResourcesChanged:
		return l.methods[m.Method]
	}
	return !l.client.Modern
}

// listen passes emit the notifications that a client asked for, until it or the instance leaves.
func (i *instance) listen(ctx context.Context, client mcp.Client, m mcp.Message, emit func(string) error) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	filter := m.Param("notifications")
	l := &listener{client: client, end: end, queue: make(chan string, maxUnheard), uris: map[string]bool{}, methods: map[string]bool{
		mcp.ToolsChanged:     filter.Get("toolsListChanged").Bool(),
		mcp.PromptsChanged:   filter.Get("promptsListChanged").Bool(),
		mcp.ResourcesChanged: filter.Get("resourcesListChanged").Bool(),
	}}
	for _, uri := range filter.Get("resourceSubscriptions").Array() {
		l.uris[uri.Str] = true
	}
	subscribes := len(l.uris) > 0
	if err := i.join(l); err != nil {
		return err
	}
	defer i.leave(l)
	if subscribes { // a server that is down now is subscribed when it next starts
		_ = i.resubscribe(ctx, client, "")
	}

	message := mcp.Notification(mcp.Acknowledged, mcp.Set("{}", "notifications", filter.Raw))
	for emit(message) == nil {
		select {
		case message = <-l.queue:
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func (i *instance) join(l *listener) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.ctx.Err() != nil {
		return relay.ErrRefused
	}
	if err := i.want.Unavailable(); err != nil {
		return err
	}
	i.listeners[l] = true
	return nil
}

func (i *instance) leave(l *listener) {
	i.mu.Lock()
	delete(i.listeners, l)
	subscribed := len(l.uris) > 0
	i.mu.Unlock()
	if subscribed {
		i.unsubscribe()
	}
}

// heard passes on a notification from a process that belongs to no call.
func (i *instance) heard(p *process, m mcp.Message) {
	if m.Method == mcp.ToolsChanged || m.Method == mcp.PromptsChanged {
		p.announced.Store(true)
		p.lists.Clear()
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.broadcast(m)
}

func (i *instance) announce(methods ...string) {
	for _, method := range methods {
		i.broadcast(mcp.Trusted(mcp.Notification(method, "")))
	}
}

func (i *instance) broadcast(m mcp.Message) {
	for l := range i.listeners {
		if l.wants(m) {
			select {
			case l.queue <- m.Raw:
			default:
			}
		}
	}
}

// subscribe changes the resources that a legacy client's listeners hear of. The gateway remembers
// them for its later ones.
func (i *instance) subscribe(ctx context.Context, client mcp.Client, m mcp.Message) (_ string, err error) {
	uri := m.Param("uri").Str
	if m.Method == mcp.Subscribe {
		i.mark(client, uri, true)
		err = i.resubscribe(ctx, client, uri)
	}
	if m.Method == mcp.Unsubscribe || err != nil {
		i.mark(client, uri, false)
		i.unsubscribe()
	}
	return mcp.Response(m.ID, "{}"), err
}

func (i *instance) mark(client mcp.Client, uri string, wanted bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for l := range i.listeners {
		if l.client.Connection != client.Connection {
			continue
		}
		if wanted {
			l.uris[uri] = true
		} else {
			delete(l.uris, uri)
		}
	}
}

// resubscribe wakes the process to subscribe it to what is wanted, and returns its refusal of uri.
func (i *instance) resubscribe(ctx context.Context, client mcp.Client, uri string) error {
	p, err := i.acquire(ctx, client, mcp.Message{})
	if err != nil {
		return err
	}
	defer i.release(p, true)
	return p.peer.Subscribe(ctx, func() []string { return i.subscriptions(uri) })[uri]
}

// unsubscribe tells a process that is awake what is no longer wanted.
func (i *instance) unsubscribe() {
	i.mu.Lock()
	p := i.awake()
	if p == nil {
		i.mu.Unlock()
		return
	}
	i.use(p)
	i.mu.Unlock()
	defer i.release(p, false)
	p.peer.Subscribe(i.ctx, func() []string { return i.subscriptions("") })
}

// subscriptions lists the resources that any listener wants, and one more if it is given.
func (i *instance) subscriptions(also string) []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	all := map[string]bool{also: true}
	for l := range i.listeners {
		maps.Copy(all, l.uris)
	}
	delete(all, "")
	return slices.Sorted(maps.Keys(all))
}
