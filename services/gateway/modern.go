package gateway

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const versionHeader = "Mcp-Protocol-Version"

// isModern reports whether a message or its header claims a version that has no handshake.
func isModern(header http.Header, m mcp.Message) bool {
	if stated := m.Param(mcp.MetaVersion); stated.Exists() && !mcp.IsLegacy(stated.Str) {
		return true
	}
	version := header.Get(versionHeader)
	if version == "" {
		return m.Method == mcp.Discover && header.Get(sessionHeader) == ""
	}
	return !mcp.IsLegacy(version) && m.Method != mcp.Initialize // which gets a counter-offer
}

// modern replies to a message from a client that has no session.
func (c *call) modern(m mcp.Message) (err error) {
	c.client, err = modernClient(c.request.Header, m)
	if err != nil {
		return err
	}
	c.client.Connection = c.token.ID
	switch {
	case !m.IsRequest():
		return c.open(telling, func() error {
			// Clients that share a token share its ids, so only a disconnect can say which call to cancel.
			if m.Method != mcp.Cancelled {
				c.tell(m)
			}
			c.reply.finish(http.StatusAccepted, "")
			return nil
		})
	case m.Method == mcp.Listen:
		var wanted filter
		if json.Unmarshal(object(m.Param("notifications")), &wanted) != nil {
			return mcp.Errorf(mcp.CodeInvalidParams, "params.notifications must be an object that says what to listen for")
		}
		if err := checkSubscriptions(wanted.Subscriptions); err != nil {
			return err
		}
		return c.listen(wanted)
	}
	return c.open(calling, func() error {
		c.reply.keepAlive()
		response, err := c.answerModern(m)
		if err == nil && response == "" {
			err = errors.New("the server gave no response")
		}
		if err != nil {
			response = mcp.Failure(m.ID, err)
		}
		c.reply.finish(modernStatus(response), response)
		return nil
	})
}

// modernClient checks what each modern message must say about itself, and returns who sent it.
func modernClient(header http.Header, m mcp.Message) (mcp.Client, error) {
	client := mcp.Client{Modern: true}
	meta := `{"_meta":` + string(object(m.Param("_meta"))) + `}` // so that large arguments are searched once
	stated, version := gjson.Get(meta, mcp.MetaVersion), header.Get(versionHeader)
	if stated.Type == gjson.String && m.IsRequest() {
		if err := checkHeader(header, versionHeader, stated); err != nil {
			return client, err
		}
	}
	switch {
	case version != "" && version != mcp.Modern:
		return client, unsupported(version)
	case m.Method == "":
		return client, mcp.Errorf(mcp.CodeInvalidRequest, "in version %s a client sends no responses; repeat the request with inputResponses", mcp.Modern)
	case !m.IsRequest():
		return client, nil
	}
	client.Capabilities = object(gjson.Get(meta, mcp.MetaCapabilities))
	client.Info = object(gjson.Get(meta, mcp.MetaClientInfo))
	if stated.Type != gjson.String || client.Capabilities == nil {
		return client, mcp.Errorf(mcp.CodeInvalidParams, "params._meta needs io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities")
	}
	if level := gjson.Get(meta, mcp.MetaLogLevel); level.Type != gjson.Null {
		if err := checkLevel(level.Str); err != nil {
			return client, err
		}
		client.LogLevel = level.Str
	}
	return client, checkHeaders(header, m)
}

func unsupported(version string) error {
	err := mcp.Errorf(mcp.CodeUnsupportedVersion, "the protocol version %.40q is not supported", version)
	err.Data = json.RawMessage(mcp.JSON(map[string]any{"supported": mcp.Versions(), "requested": version}))
	return err
}

func (c *call) answerModern(m mcp.Message) (string, error) {
	switch m.Method {
	case mcp.Initialize, "ping", mcp.SetLevel, mcp.Subscribe, mcp.Unsubscribe:
		return "", noSuchMethod(m.Method)
	case mcp.Discover:
		greeting, err := c.endpoint.greeting(c.ctx)
		if err != nil {
			return "", err
		}
		result := mcp.Delete(greeting, "protocolVersion", "serverInfo")
		result = mcp.Set(result, "supportedVersions", mcp.JSON(mcp.Versions()))
		result = mcp.Set(result, mcp.MetaServerInfo, gjson.Get(greeting, "serverInfo").Raw)
		return c.client.Respond(m, result), nil
	}
	return c.endpoint.send(c, m)
}
