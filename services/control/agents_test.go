package control_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/agent"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/services/control"
)

func (h *harness) agent() *client.Client {
	return client.New(h.url, h.token(client.ConnectRequest{Agent: true}), "default")
}

func (h *harness) put(url, ticket string, body io.Reader) (status int, id string) {
	request := must(http.NewRequestWithContext(h.ctx, http.MethodPut, url, body))
	request.Header.Set(client.TicketHeader, ticket)
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	var receipt client.Receipt
	check(json.NewDecoder(response.Body).Decode(&receipt))
	return response.StatusCode, receipt.UploadID
}

// bundle uploads with a ticket, and returns the request that deploys that.
func (h *harness) bundle(api *client.Client, name string) client.DeployRequest {
	status, id := h.put(h.url+agent.UploadPath, must(api.Ticket(h.ctx)).Ticket, strings.NewReader("bundle"))
	equal(h.t, status, http.StatusCreated)
	return client.DeployRequest{Name: name, Source: deployment.Source{Kind: deployment.Upload, Upload: id}}
}

func (h *harness) uploads() int { return len(must(h.Store.Uploads.List(h.ctx, ""))) }

func unheard(client.Event) error { return nil }

func TestATicketIsGoodOnceAcrossReplicas(t *testing.T) {
	small := func(cfg *control.Config) { cfg.Agents.MaxUpload = 10 }
	h := start(t, small)
	urls := []string{h.url + agent.UploadPath}
	h.boot(small)
	urls = append(urls, h.url+agent.UploadPath)
	api := h.agent()
	mint := func() string { return must(api.Ticket(h.ctx)).Ticket }
	send := func(url, ticket string) int {
		status, _ := h.put(url, ticket, strings.NewReader("0123456789"))
		return status
	}

	voided, ticket := mint(), mint()
	stored := must(h.Store.Tickets.List(h.ctx, ">"))
	equal(t, len(stored), 1)
	equal(t, strings.Contains(ticket, stored[0].Value.Hash), false)
	equal(t, time.Until(stored[0].Value.Expires).Round(time.Minute) <= 5*time.Minute, true)
	equal(t, send(urls[0]+"?"+client.TicketHeader+"="+ticket, ""), 401)
	for _, wrong := range []string{voided, "wrong", ticket + "0", strings.Repeat("a", 9000) + ticket} {
		equal(t, send(urls[0], wrong), 403)
	}
	statuses := make([]int, 6)
	var racing sync.WaitGroup
	for i := range statuses {
		racing.Go(func() { statuses[i] = send(urls[i%2], ticket) })
	}
	racing.Wait()
	slices.Sort(statuses)
	equal(t, fmt.Sprint(statuses), "[201 403 403 403 403 403]")

	ticket = mint()
	must(h.Store.Tickets.Update(h.ctx, stored[0].Key, func(t *store.Ticket) error { t.Expires = time.Now(); return nil }))
	equal(t, send(urls[0], ticket), 403)

	status, _ := h.put(urls[0], mint(), io.LimitReader(zeros{}, 11)) // of no declared length
	equal(t, status, 413)
	conn := must(net.Dial("tcp", strings.TrimPrefix(h.url, "http://")))
	defer conn.Close()
	ticket = mint()
	must(fmt.Fprintf(conn, "PUT %s HTTP/1.1\r\nHost: a\r\n%s: %s\r\nContent-Length: 11\r\n\r\n", agent.UploadPath, client.TicketHeader, ticket))
	equal(t, strings.Fields(must(bufio.NewReader(conn).ReadString('\n')))[1], "413")
	equal(t, send(urls[0], ticket), 403)

	h.reconcile(10 * time.Minute)
	equal(t, h.uploads(), 1)
	h.reconcile(15 * time.Minute)
	equal(t, h.uploads()+count(h, h.Store.Bundles), 0)
}

func TestDeploysPastTheLimitsAreRefusedAndKeepTheirUploads(t *testing.T) {
	one := func(cfg *control.Config) { cfg.Agents.MaxConcurrent = 1 }
	h := start(t, one)
	first := h.agent()
	h.boot(one)
	second := h.agent()
	begun, released := make(chan struct{}, 3), make(chan struct{})
	h.work(map[deployment.Job]job.Handler{deployment.Build: func(ctx context.Context, j *job.Job) error {
		begun <- struct{}{}
		return holding(released)(ctx, j)
	}})
	running, again, other := h.bundle(first, "a"), h.bundle(first, "b"), h.bundle(second, "c")
	refused(t, second.Attend(h.ctx, running, unheard), client.Invalid, "has no upload")
	direct := running
	direct.Source.Upload = "agents/" + running.Source.Upload
	refused(t, second.Attend(h.ctx, direct, unheard), client.Invalid, "has no upload")

	ended := make(chan error, 1)
	go func() { ended <- first.Attend(h.ctx, running, unheard) }()
	<-begun
	refused(t, first.Attend(h.ctx, again, unheard), client.Limited, "may have only one")
	refused(t, second.Attend(h.ctx, other, unheard), client.Limited, "limit of 1")
	close(released)
	check(<-ended)
	refused(t, first.Attend(h.ctx, running, unheard), client.Invalid, "has no upload")
	misnamed := again
	misnamed.Name = "not a name"
	refused(t, first.Attend(h.ctx, misnamed, unheard), client.Invalid, "name")
	check(first.Attend(h.ctx, again, unheard))
	check(second.Attend(h.ctx, other, unheard))
	equal(t, h.uploads()+count(h, h.Store.Slots), 0)
	// What a killed replica leaves, NATS deletes.
	equal(t, must(must(h.Bus.JS.KeyValue(h.ctx, "slots")).Status(h.ctx)).TTL(), store.SlotTTL)
}

func TestALegacyClientCancelsByLeavingOrByANotificationToAnyReplica(t *testing.T) {
	h := start(t)
	other := h.url
	h.boot()
	begun, stopped := make(chan struct{}), make(chan struct{})
	h.work(map[deployment.Job]job.Handler{
		deployment.Fetch: func(ctx context.Context, j *job.Job) (err error) {
			j.Snapshot, err = j.Put(ctx, writing("source"))
			return err
		},
		deployment.Build: func(ctx context.Context, _ *job.Job) error {
			begun <- struct{}{}
			<-ctx.Done()
			stopped <- struct{}{}
			return ctx.Err()
		},
	})
	post := func(url, secret, message string) *http.Response {
		request := must(http.NewRequestWithContext(h.ctx, http.MethodPost, url+agent.Path, strings.NewReader(`{"jsonrpc":"2.0",`+message+`}`)))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Authorization": {"Bearer " + secret}}
		request.Host = "mcp.example.com"
		response, err := http.DefaultClient.Do(request)
		check(err)
		t.Cleanup(func() { response.Body.Close() })
		return response
	}
	const deploy = `"id":7,"method":"tools/call","params":{"name":"deploy_github","arguments":{"repository":"acme/weather"},"_meta":{"progressToken":1}}`
	equal(t, post(h.url, "", deploy).StatusCode, 401) //nolint:bodyclose // post sees to it
	for _, leave := range []bool{true, false} {
		secret := h.token(client.ConnectRequest{Agent: true})
		listed := post(h.url, secret, `"id":1,"method":"tools/call","params":{"name":"list_servers"}`) //nolint:bodyclose // post sees to it
		equal(t, listed.Header.Get("Content-Type"), "application/json")
		stream := post(h.url, secret, deploy)
		equal(t, stream.Header.Get("Content-Type"), "text/event-stream")
		if <-begun; leave {
			stream.Body.Close()
		} else {
			post(other, secret, `"method":"notifications/cancelled","params":{"requestId":7}`).Body.Close()
		}
		<-stopped
		equal(t, h.follow(h.status()).State, deployment.Cancelled)
		check(h.control.Workspace(h.ctx, control.Caller{Token: &store.Token{Role: store.RoleOperator}, Team: "default"}, "weather", func(r io.Reader) error {
			equal(t, string(must(io.ReadAll(r))), "source")
			return nil
		}))
	}
	h.reconcile(2 * day) // the workspace expires, and the source that it was is still the newest deployment's
	check(h.Store.Blobs.Get(h.ctx, get(h, h.Store.Deployments, h.record("weather").ID+"."+h.status().Deployment.ID).Snapshot.Name, func(io.Reader) error { return nil }))
}

func TestADeployThatPassedTheGateIsNotCancelled(t *testing.T) {
	h := start(t)
	ctx, leave := context.WithCancel(h.ctx)
	defer leave()
	var key string
	opened := func(s client.Server) { // as the gate leaves it, but with no nudge
		key = h.record("weather").ID + "." + s.Deployment.ID
		must(h.Store.Deployments.Update(h.ctx, key, func(d *deployment.Deployment) error {
			d.Job, d.Release = deployment.Flip, &deployment.Release{Number: 1}
			return nil
		}))
		leave()
	}
	caller := control.Caller{Token: &store.Token{ID: "a", Role: store.RoleOperator}, Team: "default"}
	equal(t, h.control.Attend(ctx, caller, from("acme/weather"), opened, unheard) != nil, true)
	h.reconcile(0)
	equal(t, h.follow(h.status()).State, deployment.Live)
}

func TestTheOperatorCanSwitchTheAgentToolsOff(t *testing.T) {
	h := start(t, func(cfg *control.Config) { cfg.Agents.Off = true })
	for path, method := range map[string]string{agent.Path: http.MethodPost, agent.UploadPath: http.MethodPut} {
		status, _ := h.raw(h.secret, method, path, nil)
		equal(t, status, 404)
	}
	refused(t, failure(h.api.Ticket(h.ctx)), client.NotFound, "switched")
	refused(t, failure(h.api.Connect(h.ctx, client.ConnectRequest{Agent: true})), client.NotFound, "switched")
}
