package dashboard

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// uploadPatience is as long as the API waits for one.
const uploadPatience = 10 * time.Minute

func addURL(team string) string { return teamURL(team) + "/add" }

func (d *Dashboard) addRoutes() {
	d.page("/teams/{team}/add", addPage)
	d.formPage("/teams/{team}/add", addPage, func(v *visit) (view, error) {
		if v.isUpload() {
			if err := v.takeArchive(); err != nil {
				return view{}, err
			}
		}
		return planPage(v)
	})
	d.form("/teams/{team}/add/deploy", planPage, deployPlanned)
}

func addPage(v *visit) (view, error) {
	if !v.isAdmin() {
		return view{}, client.Errorf(client.Forbidden, "only an admin of the team can add a server; ask one")
	}
	// The team may not exist, or be another's.
	_, err := v.api.Limits(v.ctx)
	return view{title: "Add a server", section: "Servers", body: sourceStep(v, nil)}, err
}

// proposal is a source that has a plan, or needs none.
type proposal struct {
	client.Planned
	source deployment.Source
	// taken is the server that has the name already, if one does.
	taken *client.Server
}

// planPage shows the plan of the posted source, or why it has none.
func planPage(v *visit) (view, error) {
	source, err := v.postedSource()
	if err != nil {
		return view{}, err
	}
	p := proposal{source: source}
	name := strings.TrimSpace(v.input("name"))
	if v.refused != "" && deployment.ValidateName(name) != nil {
		name = "" // the deploy was refused for it, and the form says so
	}
	if p.Planned, err = v.api.Plan(v.ctx, client.PlanRequest{Name: name, Source: source}); err != nil {
		return view{}, err
	}
	if p.Error != nil {
		return view{title: "Add a server", section: "Servers", body: sourceStep(v, p.Error)}, nil
	}
	if server, err := v.api.Status(v.ctx, p.Name); err == nil {
		p.taken = &server
	}
	return view{title: "Deploy " + p.Name, section: "Servers", body: planStep(v, p)}, nil
}

func deployPlanned(v *visit) (to, flash string, err error) {
	request := client.DeployRequest{Name: strings.TrimSpace(v.input("name")), Args: v.postedArguments(), Replace: v.input("replace") != ""}
	if request.Source, err = v.postedSource(); err != nil {
		return "", "", err
	}
	if request.Env, err = v.postedVariables(request.Source); err != nil {
		return "", "", err
	}
	if v.input("shared") != "" {
		request.Shared = new(true)
	}
	if mode := v.input("auto-deploy"); mode != usual {
		request.AutoDeploy = deployment.AutoDeploy(mode)
	}
	server, err := v.api.Deploy(v.ctx, request)
	return deploymentURL(v.team, server.Name, server.Deployment.Number), "", err
}

// usual is the choice that asks for nothing.
const usual = "default"

// sourceFields are those that postedSource reads.
func sourceFields() []string {
	return []string{"source", "upload", "file", "ref", "dir", "command", "with"}
}

func (v *visit) postedSource() (source deployment.Source, err error) {
	field := func(name string) string { return strings.TrimSpace(v.input(name)) }
	if field("source") == "" && field("upload") != "" {
		source = deployment.Source{Kind: deployment.Upload, Path: field("file"), Upload: field("upload")}
	} else if source, err = deployment.ParseSource(field("source")); err != nil {
		return source, client.Errorf(client.Invalid, "%v", err)
	} else if source.Kind == deployment.Upload {
		return source, client.Errorf(client.Invalid, "a browser cannot reach files by their path; upload a .zip or a .tar.gz of them below")
	}
	source.Ref, source.Command = cmp.Or(field("ref"), source.Ref), field("command")
	if dir := strings.Trim(field("dir"), "/"); dir != "" {
		source.Dir = path.Clean(dir)
	}
	for requirement := range strings.FieldsSeq(field("with")) {
		source.Add(requirement)
	}
	return source, nil // the API checks it
}

// carried is what a field of the source holds from one step to the next.
func (v *visit) carried(name string) string {
	text := cmp.Or(v.input(name), v.query(name))
	if name == "source" {
		return withoutSecret(text)
	}
	return text
}

// withoutSecret returns a pasted source, or if it may hold a password or a key, the same source without that, or nothing.
func withoutSecret(pasted string) string {
	source, err := deployment.ParseSource(pasted)
	switch {
	case !strings.ContainsAny(pasted, "?@"):
		return pasted
	case err != nil || source.Kind == deployment.Remote:
		return ""
	}
	if u, err := url.Parse(strings.TrimSpace(pasted)); err == nil && source.Kind == deployment.GitHub {
		u.User, u.RawQuery = nil, ""
		return u.String()
	}
	return pasted
}

// pasteable writes a source as it can be pasted, without what has a field of its own.
func pasteable(source deployment.Source) string {
	source.Dir, source.Command, source.With = "", "", ""
	if source.Tree != "" {
		return "github.com/" + source.String()
	}
	return source.String()
}

// againURL leads to the first step, filled in for a server.
func againURL(team string, s client.Server) string {
	query := url.Values{"name": {s.Name}, "dir": {s.Source.Dir}, "command": {s.Source.Command}, "with": {s.Source.With}}
	if s.Source.Kind != deployment.Upload {
		query.Set("source", pasteable(s.Source))
	}
	return addURL(team) + "?" + query.Encode()
}

// takeArchive streams a posted file to the API, and then has the form name that upload.
func (v *visit) takeArchive() error {
	conn := http.NewResponseController(v.w)
	_ = conn.SetReadDeadline(time.Now().Add(uploadPatience))
	parts, err := v.r.MultipartReader()
	if err != nil {
		return client.Errorf(client.Invalid, "the form did not arrive whole; send it again")
	}
	part, err := parts.NextPart()
	if err != nil || part.FileName() == "" {
		return client.Errorf(client.Invalid, "no file was sent; choose a .zip or a .tar.gz")
	}
	stored, err := v.api.Upload(v.ctx, io.NopCloser(part))
	if err != nil {
		return err
	}
	_ = conn.SetReadDeadline(time.Time{})
	v.r.PostForm = url.Values{"upload": {stored.Name}, "file": {part.FileName()}}
	return nil
}

func (v *visit) isUpload() bool {
	return strings.HasPrefix(v.r.Header.Get("Content-Type"), "multipart/form-data")
}

// has reports whether the server that the deploy would update has a variable already.
func (p proposal) has(name string) bool {
	return p.taken != nil && slices.Contains(slices.Concat(p.taken.Env, p.taken.TeamKeys, p.taken.MemberKeys), name)
}
