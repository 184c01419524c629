package gateway

import (
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	sessionHeader = "Mcp-Session-Id"

	maxIntroduction  = 64 << 10 // bytes of a client's capabilities and info
	maxSubscriptions = 256
	maxURI           = 2048
)

// legacy replies to a message from a client that has a session, or is beginning one.
func (c *call) legacy(m mcp.Message) error {
	if m.Method == mcp.Initialize && m.IsRequest() {
		return c.open(calling, func() error { return c.initialize(m) })
	}
	if err := c.resume(); err != nil {
		return err
	}
	if !m.IsRequest() {
		return c.open(telling, func() error {
			c.answerLegacy(m)
			c.reply.finish(http.StatusAccepted, "")
			return nil
		})
	}
	return c.open(calling, func() error {
		c.reply.keepAlive()
		c.reply.finish(http.StatusOK, c.answerLegacy(m))
		return nil
	})
}

// resume finds the session that the request names.
func (c *call) resume() (err error) {
	id := c.request.Header.Get(sessionHeader)
	if id == "" {
		return mcp.Errorf(mcp.CodeInvalidRequest, "the %s header is missing; send initialize first, and repeat the header of its reply", sessionHeader)
	}
	if version := c.request.Header.Get(versionHeader); version != "" && !mcp.IsLegacy(version) {
		return unsupported(version)
	}
	if c.session, err = c.sessions.get(c.request.Context(), c.keyOf(id), cacheFor); err != nil {
		return err
	}
	c.client = mcp.Client{Connection: id, Info: c.session.ClientInfo, LogLevel: c.session.LogLevel}
	if c.reply.canStream { // without a stream no server's request can reach the client
		c.client.Capabilities = c.session.Capabilities
	}
	return nil
}

func (c *call) keyOf(id string) string { return sessionKey(c.token.Member, c.endpoint.id(), id) }

// initialize begins a session, or within one, only introduces the client again.
func (c *call) initialize(m mcp.Message) error {
	version := m.Param("protocolVersion").Str
	capabilities, info := object(m.Param("capabilities")), object(m.Param("clientInfo"))
	if len(capabilities)+len(info) > maxIntroduction {
		return mcp.Errorf(mcp.CodeInvalidParams, "capabilities and clientInfo may have %d KiB at most", maxIntroduction>>10)
	}
	if !mcp.IsLegacy(version) {
		version = mcp.Legacy
	}
	greeting, err := c.endpoint.greeting(c.ctx)
	if err != nil {
		c.reply.finish(http.StatusOK, mcp.Failure(m.ID, err)) // clients show this, but hide the body of a 5xx
		return nil
	}
	id, err := c.keepSession(store.Session{ // of copies, or the cache would keep the whole body
		Endpoint: c.endpoint.id(), Member: c.token.Member,
		Version: strings.Clone(version), Capabilities: slices.Clone(capabilities), ClientInfo: slices.Clone(info),
	})
	if err != nil {
		return err
	}
	c.reply.w.Header().Set(sessionHeader, id)
	c.reply.finish(http.StatusOK, mcp.Response(m.ID, mcp.Set(greeting, "protocolVersion", mcp.JSON(version))))
	return nil
}

// keepSession stores a client's introduction in the session that the request names, or else in a new one.
func (c *call) keepSession(record store.Session) (id string, err error) {
	if id = c.request.Header.Get(sessionHeader); id != "" {
		err = c.sessions.update(c.ctx, c.keyOf(id), func(s *store.Session) error {
			s.Version, s.Capabilities, s.ClientInfo = record.Version, record.Capabilities, record.ClientInfo
			return nil
		})
		if !errors.Is(err, errNoSession) {
			return id, err
		}
	}
	id = rand.Text()
	return id, c.sessions.create(c.ctx, c.keyOf(id), record)
}

// object returns a value's JSON if it is an object.
func object(value gjson.Result) []byte {
	if !value.IsObject() {
		return nil
	}
	return mcp.Bytes(value.Raw)
}

// answerLegacy returns the response to a message within a session, if one is due.
func (c *call) answerLegacy(m mcp.Message) string {
	if !m.IsRequest() {
		if m.Method != "notifications/initialized" { // the spawner made its own handshake
			c.tell(m)
		}
		return ""
	}
	var response string
	var err error
	switch m.Method {
	case "ping":
		response = mcp.Response(m.ID, "{}")
	case mcp.SetLevel:
		err = c.setLevel(m.Param("level").Str)
		response = mcp.Response(m.ID, "{}")
	case mcp.Subscribe, mcp.Unsubscribe:
		response, err = c.subscribe(m)
	case mcp.Initialize:
		err = mcp.Errorf(mcp.CodeInvalidRequest, "initialize cannot be part of a batch")
	case mcp.Discover, mcp.Listen:
		err = noSuchMethod(m.Method)
	default:
		response, err = c.endpoint.send(c, m)
	}
	if err != nil {
		return mcp.Failure(m.ID, err)
	}
	return response
}

func checkLevel(level string) error {
	if mcp.Severity(level) < 0 {
		return mcp.Errorf(mcp.CodeInvalidParams, "%.40q is not a log level; use debug, info, notice, warning, error, critical, alert or emergency", level)
	}
	return nil
}

func (c *call) setLevel(level string) error {
	if err := checkLevel(level); err != nil {
		return err
	}
	return c.sessions.update(c.ctx, c.session.key, func(s *store.Session) error {
		s.LogLevel = strings.Clone(level)
		return nil
	})
}

// subscribe relays a subscription or its end, and records it for the session's later streams.
func (c *call) subscribe(m mcp.Message) (string, error) {
	uri := strings.Clone(m.Param("uri").Str)
	record := func(s *store.Session) error {
		s.Subscriptions = slices.DeleteFunc(slices.Clone(s.Subscriptions), func(other string) bool { return other == uri })
		if m.Method == mcp.Subscribe {
			s.Subscriptions = append(s.Subscriptions, uri)
		}
		return checkSubscriptions(s.Subscriptions)
	}
	trial := *c.session.Session
	if err := record(&trial); err != nil { // to refuse before the server acts
		return "", err
	}
	response, err := c.endpoint.send(c, m)
	if err != nil || mcp.Trusted(response).Result == "" {
		return response, err
	}
	return response, c.sessions.update(c.ctx, c.session.key, record)
}

func checkSubscriptions(uris []string) error {
	if len(uris) > maxSubscriptions {
		return mcp.Errorf(mcp.CodeTooMany, "a client may subscribe to %d resources at most; drop one first", maxSubscriptions)
	}
	if slices.ContainsFunc(uris, func(uri string) bool { return uri == "" || len(uri) > maxURI }) {
		return mcp.Errorf(mcp.CodeInvalidParams, "a subscription needs a uri of 1 to %d bytes", maxURI)
	}
	return nil
}

// get opens a session's stream of changes.
func (c *call) get() error {
	if err := c.resume(); err != nil {
		return err
	}
	return c.listen(filter{Tools: true, Prompts: true, Resources: true})
}

func (c *call) delete() error {
	if err := c.resume(); err != nil {
		return err
	}
	if err := c.sessions.delete(c.request.Context(), c.session.key); err != nil {
		return err
	}
	c.ledger.end(errEnded, func(other *call) bool { return other.session.key == c.session.key })
	c.reply.finish(http.StatusNoContent, "")
	return nil
}
