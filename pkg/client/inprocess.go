package client

import (
	"fmt"
	"io"
	"net/http"
	"sync"
)

// InProcess returns a client of an API that this process serves.
func InProcess(api http.Handler, token, team string) *Client {
	return &Client{url: "http://slipway", token: token, team: team, http: &http.Client{Transport: inProcess{api}}}
}

type inProcess struct{ api http.Handler }

// RoundTrip returns once the handler has begun its reply, and streams the rest.
func (t inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if request.Body == nil {
		request.Body = http.NoBody
	}
	body, pipe := io.Pipe()
	w := &pipedReply{PipeWriter: pipe, header: http.Header{}, status: make(chan int, 1)}
	go func() {
		defer func() {
			if fault := recover(); fault != nil { // as net/http would
				w.WriteHeader(http.StatusInternalServerError)
				pipe.CloseWithError(fmt.Errorf("the reply was cut off: %v", fault))
			}
			w.WriteHeader(http.StatusOK)
			pipe.Close()
			request.Body.Close()
		}()
		t.api.ServeHTTP(w, request)
	}()
	return &http.Response{StatusCode: <-w.status, Header: http.Header{}, Body: body}, nil
}

type pipedReply struct {
	*io.PipeWriter
	header http.Header
	status chan int
	begun  sync.Once
}

func (w *pipedReply) Header() http.Header { return w.header }

func (w *pipedReply) WriteHeader(status int) { w.begun.Do(func() { w.status <- status }) }

func (w *pipedReply) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.PipeWriter.Write(p)
}
