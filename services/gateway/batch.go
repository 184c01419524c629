package gateway

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const maxBatch = 100

// batch answers a batch's messages in order.
func (c *call) batch(body string) error {
	items, err := splitBatch(body)
	if err != nil {
		return err
	}
	if version := c.request.Header.Get(versionHeader); version == "" || version == mcp.Batching {
		if err := c.resume(); err != nil {
			return err
		}
	}
	if c.session.Session == nil || c.session.Version != mcp.Batching {
		return mcp.Errorf(mcp.CodeInvalidRequest, "only version %s has batches; send one message at a time", mcp.Batching)
	}
	return c.open(calling, func() error {
		c.answerBatch(items)
		return nil
	})
}

func (c *call) answerBatch(items []string) {
	var responses []string
	size := 0
	status := http.StatusAccepted // until a message is due a response
	for _, item := range items {
		began := time.Now()
		m, err := parse(item)
		c.expect(m)
		if err == nil && m.IsRequest() && size > mcp.MaxMessage {
			err = mcp.Errorf(mcp.CodeTooMany, "the batch's responses have passed %d MiB; send this request again", mcp.MaxMessage>>20)
		}
		if status != http.StatusOK && (err != nil || m.IsRequest()) {
			status = http.StatusOK
			c.reply.keepAlive()
		}
		if err != nil {
			responses = append(responses, mcp.Failure(m.ID, err))
		} else if response := c.answerLegacy(m); response != "" {
			responses = append(responses, response)
			size += len(response)
		}
		c.recordRefusal(began, err)
	}
	if len(responses) == 0 {
		c.reply.finish(status, "")
	} else {
		c.reply.finish(status, "["+strings.Join(responses, ",")+"]")
	}
}

func splitBatch(body string) ([]string, error) {
	if !json.Valid(mcp.Bytes(body)) { // unlike gjson's, this check is safe at any depth
		return nil, mcp.Errorf(mcp.CodeParse, "the batch is not valid JSON")
	}
	var items []string
	gjson.Parse(body).ForEach(func(_, item gjson.Result) bool {
		items = append(items, item.Raw)
		return len(items) <= maxBatch
	})
	if len(items) == 0 || len(items) > maxBatch {
		return nil, mcp.Errorf(mcp.CodeInvalidRequest, "a batch holds 1 to %d messages", maxBatch)
	}
	return items, nil
}
