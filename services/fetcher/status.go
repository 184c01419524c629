package fetcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-github/v62/github"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	maxDescription = 140
	firstRetry     = time.Second
	lastRetry      = 5 * time.Minute
)

// A report is the commit status that a deployment calls for.
type report struct {
	store.Report
	server, team, name, sha string
	origin                  deployment.Origin
	// quiet is set if it only serves to end a pending status.
	quiet bool

	due   time.Time
	tries int
}

// key is of the status that it replaces.
func (r report) key() string { return r.server + "." + r.sha }

// reportOf holds nothing that a build printed, since anyone who sees the repository sees its statuses.
func reportOf(d deployment.Deployment) (r report, ok bool) {
	r = report{
		Report: store.Report{Deployment: d.ID, Number: d.Number, State: "pending", Description: "Deploying"},
		server: d.Server, team: d.Team, name: d.Name, sha: d.Commit.SHA, origin: d.Origin,
	}
	switch d.State {
	case deployment.Live:
		r.State, r.Description = "success", "Live: "+cmp.Or(d.Changes.String(), "the tools are the same")
		if d.Unchanged {
			r.Description = "Live: nothing that the server is built from has changed"
		}
	case deployment.Failed:
		r.State, r.Description = "failure", fmt.Sprintf("Failed while %s", d.Error.Phase)
	case deployment.Superseded:
		r.State, r.Description, r.quiet = "error", "Not deployed: superseded by a newer deployment", true
	case deployment.Cancelled:
		r.State, r.Description, r.quiet = "error", "Not deployed: cancelled", true
	}
	r.Description = shorten(r.Description, maxDescription)
	builds := d.Trigger != deployment.ByRollback && d.Trigger != deployment.BySettings
	// Until a worker has claimed it, a deployment may be a draft that lost a race and will be deleted.
	return r, builds && d.Attempt > 0 && d.Origin.Writable && hash.MatchString(r.sha)
}

// replaces reports whether a status is later than another of the same commit and server.
func replaces(a, b store.Report) bool {
	if a.Deployment != b.Deployment {
		return a.Deployment > b.Deployment
	}
	return b.State == "pending" && a.State != "pending"
}

// A reporter writes commit statuses. It only watches deployments, so none waits for it.
type reporter struct {
	Config
	links *links
	// GitHub takes 80 writes a minute and 500 an hour: each of these is a burst, and a rate for the rest.
	minute, hour *rate.Limiter
	wake         chan struct{}

	mu      sync.Mutex
	waiting map[string]report // the latest for each key
}

func (f *Fetcher) report(ctx context.Context) error {
	w := &reporter{
		Config:  f.cfg,
		links:   f.links,
		minute:  rate.NewLimiter(rate.Every(time.Minute/30), 50),
		hour:    rate.NewLimiter(rate.Every(time.Hour/250), 250),
		wake:    make(chan struct{}, 1),
		waiting: map[string]report{},
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.watch(ctx) })
	group.Go(func() error { return w.work(ctx) })
	return group.Wait()
}

func (w *reporter) watch(ctx context.Context) error {
	unfinished := map[string]deployment.Deployment{}
	return w.Store.Deployments.Watch(ctx, ">", nil, func(e store.Entry[deployment.Deployment]) error {
		d := e.Value
		if e.Deleted { // with its server
			d = unfinished[e.Key]
			d.State = deployment.Cancelled
		}
		if d.State.Final() {
			delete(unfinished, e.Key)
		} else {
			unfinished[e.Key] = d
		}
		// Of an older one, the store may have forgotten that it was reported.
		if r, ok := reportOf(d); ok && time.Since(deployment.Born(d.ID)) < store.ReportTTL {
			w.queue(r)
		}
		return nil
	})
}

func (w *reporter) queue(r report) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if replaces(r.Report, w.waiting[r.key()].Report) {
		w.waiting[r.key()] = r
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// next takes the report that has been due for longest, or else says how long to wait.
func (w *reporter) next() (r report, wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) == 0 {
		return r, time.Hour
	}
	r = slices.MinFunc(slices.Collect(maps.Values(w.waiting)), func(a, b report) int {
		return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.Deployment, b.Deployment))
	})
	wait = time.Until(r.due)
	if wait <= 0 {
		delete(w.waiting, r.key())
	}
	return r, wait
}

func (w *reporter) work(ctx context.Context) error {
	for ctx.Err() == nil {
		r, wait := w.next()
		if wait > 0 {
			select {
			case <-ctx.Done():
			case <-w.wake:
			case <-time.After(wait):
			}
			continue
		}
		err := w.settle(ctx, r)
		if err == nil || ctx.Err() != nil || time.Since(deployment.Born(r.Deployment)) > store.ReportTTL {
			continue
		}
		if r.tries == 0 {
			w.Log.Warn("cannot write a commit status, and will try again", "server", r.name, "error", withoutURL(err))
		}
		r.due = time.Now().Add(min(firstRetry<<min(r.tries, 10), lastRetry))
		r.tries++
		w.queue(r)
	}
	return ctx.Err()
}

// settle writes a status unless that or a later one has been written.
func (w *reporter) settle(ctx context.Context, r report) error {
	raced := false
	for {
		last, revision, err := w.Store.Reports.Get(ctx, r.key())
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		needed := replaces(r.Report, last) && (!r.quiet || last.State == "pending")
		if !needed {
			if !raced || last == r.Report {
				return nil
			}
			// Another fetcher's later status may have reached GitHub before ours, so it is written again.
			r.Report = last
		}
		err = w.write(ctx, r)
		if isLasting(err) && !isPassing(err) {
			w.Log.Warn("GitHub refused a commit status; let the App or the token write Commit statuses", "server", r.name, "error", withoutURL(err))
		} else if err != nil {
			return err
		}
		if _, err := w.Store.Reports.Swap(ctx, r.key(), r.Report, revision); !errors.Is(err, store.ErrConflict) {
			return err
		}
		raced = true
	}
}

func (w *reporter) write(ctx context.Context, r report) error {
	if !w.links.full.allowance(r.origin.Installation).isOpen(false) {
		return errSpent
	}
	team, _, err := w.Store.Teams.Get(ctx, r.team)
	if err != nil {
		return err
	}
	if err := errors.Join(w.minute.Wait(ctx), w.hour.Wait(ctx)); err != nil {
		return err
	}
	status := github.RepoStatus{State: &r.State, Description: &r.Description, Context: new(deployment.StatusPrefix + team.Name + "/" + r.name)}
	if w.DashboardURL != "" {
		status.TargetURL = new(fmt.Sprintf("%s/servers/%s/%s/deployments/%d", strings.TrimRight(w.DashboardURL, "/"), team.Name, r.name, r.Number))
	}
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	reach, err := w.links.client(ctx, r.team)
	if err != nil {
		return err
	}
	return reach.with(ctx, r.origin.ID, func(repo repository) error {
		if !repo.origin("").Writable {
			return nil
		}
		req, err := repo.statuses.NewRequest(http.MethodPost, repo.path("statuses", r.sha), status)
		if err == nil {
			_, err = repo.statuses.Do(ctx, req, nil)
		}
		return err
	})
}
