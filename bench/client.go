package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// The newest revision that every contender speaks to a stdio server.
const (
	protocol    = "2025-11-25"
	initialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + protocol + `","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

// endpoint is an MCP server over Streamable HTTP.
type endpoint struct {
	URL     string
	Headers map[string]string
}

// client makes calls on one connection. It shares the cores with what it
// measures, so it builds requests by hand and checks answers without parsing them.
type client struct {
	conn    net.Conn
	reader  *bufio.Reader
	head    string // of every request, up to its length
	id      int
	request []byte
	answer  bytes.Buffer
}

func dial(s *stage, e endpoint) (*client, error) {
	u, err := url.Parse(e.URL)
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(s.ctx, "tcp", u.Host)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(s.ctx, func() { _ = conn.Close() })
	c := &client{conn: conn, reader: bufio.NewReader(conn)}
	c.head = "POST " + u.RequestURI() + " HTTP/1.1\r\nHost: " + u.Host + "\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
	for name, value := range e.Headers {
		c.head += name + ": " + value + "\r\n"
	}
	return c, nil
}

// openSession shakes hands, and returns the endpoint with the headers of the session.
func openSession(s *stage, e endpoint) (endpoint, error) {
	c, err := dial(s, e)
	if err != nil {
		return e, err
	}
	defer c.conn.Close()
	header, err := c.post([]byte(initialize))
	if err != nil {
		return e, err
	}
	session := endpoint{e.URL, map[string]string{"MCP-Protocol-Version": protocol}}
	if id := header.Get("Mcp-Session-Id"); id != "" {
		session.Headers["Mcp-Session-Id"] = id
	}
	for name, value := range session.Headers {
		c.head += name + ": " + value + "\r\n"
	}
	for name, value := range e.Headers {
		session.Headers[name] = value
	}
	_, err = c.post([]byte(initialized))
	return session, err
}

func (c *client) post(body []byte) (http.Header, error) {
	c.request = append(append(c.request[:0], c.head...), "Content-Length: "...)
	c.request = append(append(strconv.AppendInt(c.request, int64(len(body)), 10), "\r\n\r\n"...), body...)
	if _, err := c.conn.Write(c.request); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	c.answer.Reset()
	if _, err := c.answer.ReadFrom(response.Body); err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %.200s", response.Status, c.answer.Bytes())
	}
	return response.Header, nil
}

// call checks that the answer bears the call's id and exactly the wanted text, given as JSON.
func (c *client) call(tool, arguments string, want []byte) error {
	id := strconv.Itoa(c.id)
	c.id++
	if _, err := c.post([]byte(`{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + `}}`)); err != nil {
		return err
	}
	before, text, _ := bytes.Cut(c.answer.Bytes(), []byte(`"text":`))
	after, whole := bytes.CutPrefix(text, want)
	if whole {
		if rest := string(before) + string(after); strings.Contains(rest, `"id":`+id+",") || strings.Contains(rest, `"id":`+id+"}") {
			return nil
		}
	}
	return fmt.Errorf("wrong answer to call %s: %.200q", id, c.answer.Bytes())
}

// echo sends a text that no other call sends, so that crossed answers show.
func (c *client) echo() error {
	text := `"call ` + strconv.Itoa(c.id) + `"`
	return c.call("echo", `{"text":`+text+`}`, []byte(text))
}

// large returns a call for a result of that many bytes.
func large(size int) func(*client) error {
	const line = "A line of a \"large\" tool result\n"
	want := []byte(strconv.Quote(strings.Repeat(line, size/len(line))))
	return func(c *client) error { return c.call("large", `{"bytes":`+strconv.Itoa(size)+`}`, want) }
}
