package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const (
	deployBundle = "deploy_bundle"
	deployGitHub = "deploy_github"
)

// Deploys reports whether a tool waits for a deployment, and so reports progress.
func Deploys(tool string) bool { return tool == deployBundle || tool == deployGitHub }

type uploadInput struct {
	File string `json:"file,omitempty" jsonschema:"the archive's path on your machine, for the curl line; by default bundle.tar.gz"`
}

type uploadOutput struct {
	URL      string `json:"url"`
	Ticket   string `json:"ticket" jsonschema:"good for one request, in the header x-deploy-upload-ticket"`
	Curl     string `json:"curl" jsonschema:"the line to run in a POSIX shell; it prints the upload_id"`
	Expires  string `json:"expires"`
	MaxBytes int64  `json:"max_bytes"`
}

type deployInput struct {
	Dir     string            `json:"dir,omitempty" jsonschema:"the server's folder within the source, if not its top"`
	Env     map[string]string `json:"env,omitempty" jsonschema:"variables for the server, stored encrypted; those not given are kept"`
	Args    []string          `json:"args,omitempty" jsonschema:"the server's arguments; kept if not given"`
	Replace bool              `json:"replace,omitempty" jsonschema:"take over a name that has another source, with its secrets and data; ask the user first"`
}

type bundleInput struct {
	Name   string `json:"name" jsonschema:"the server to make or update"`
	Upload string `json:"bundle_upload" jsonschema:"the upload_id that the curl line of deploy_upload printed"`
	deployInput
}

type pathInput struct {
	Name string `json:"name" jsonschema:"the server to make or update"`
	Path string `json:"path" jsonschema:"the absolute path of a folder, a .tar.gz, a .tar or a .zip"`
	deployInput
}

type gitHubInput struct {
	Repository string `json:"repository" jsonschema:"owner/repo, or a GitHub URL"`
	Ref        string `json:"ref,omitempty" jsonschema:"a branch, a tag or a commit"`
	Name       string `json:"name,omitempty" jsonschema:"the server to make or update; by default the last part of dir, or the repository's name"`
	deployInput
}

func (t *tools) addDeploys(server *mcp.Server) {
	const ending = " It waits, and returns the URL and the tools, or the failing phase and the end of its log. " +
		"It replaces the live release only if the new one starts. Cancelling the call cancels the deploy."
	bundle := &mcp.Tool{Name: deployBundle, Description: "Build a server from your files and make it live." + ending, Annotations: replaces(true)}
	if t.Hosted {
		mcp.AddTool(server, bundle, t.deployUpload)
		mcp.AddTool(server, &mcp.Tool{
			Name: "deploy_upload", Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)},
			Description: "Get the curl line that uploads one archive for deploy_bundle. Its ticket is good once, for five minutes, and voids your last.",
		}, t.ticket)
	} else {
		mcp.AddTool(server, bundle, t.deployPath)
	}
	mcp.AddTool(server, &mcp.Tool{
		Name: deployGitHub, Annotations: replaces(true),
		Description: "Build a server from a GitHub repository and make it live." + ending,
	}, t.deployGitHub)
}

func (t *tools) ticket(ctx context.Context, _ *mcp.CallToolRequest, in uploadInput) (_ *mcp.CallToolResult, out uploadOutput, _ error) {
	file := cmp.Or(in.File, "bundle.tar.gz")
	if file == "-" || file == "." { // which curl takes for stdin
		file = "./" + file
	}
	// The file is checked first, since a new ticket voids the last.
	quoted, err := syntax.Quote(file, syntax.LangPOSIX)
	if err != nil {
		return nil, out, fmt.Errorf("%.200q cannot be written in a shell line; give the archive a plain name", file)
	}
	if strings.ContainsAny(file, "[]{}") { // which curl would expand
		quoted += " --globoff"
	}
	ticket, err := t.API.Ticket(ctx)
	if err != nil {
		return nil, out, err
	}
	url, err := syntax.Quote(ticket.URL, syntax.LangPOSIX)
	return nil, uploadOutput{
		URL: ticket.URL, Ticket: ticket.Ticket, Expires: ticket.Expires.UTC().Format(time.RFC3339), MaxBytes: ticket.MaxBytes,
		Curl: fmt.Sprintf("curl -T %s -H '%s: %s' -sS --fail-with-body %s", quoted, client.TicketHeader, ticket.Ticket, url),
	}, err
}

func (t *tools) deployUpload(ctx context.Context, call *mcp.CallToolRequest, in bundleInput) (*mcp.CallToolResult, outcome, error) {
	if in.Upload == "" || strings.Contains(in.Upload, "/") {
		return nil, outcome{}, errors.New("bundle_upload takes an upload_id, not a path; call deploy_upload, and run the line that it returns")
	}
	return t.deploy(ctx, call, in.request(in.Name, deployment.Source{Kind: deployment.Upload, Upload: in.Upload}), nil)
}

func (t *tools) deployPath(ctx context.Context, call *mcp.CallToolRequest, in pathInput) (*mcp.CallToolResult, outcome, error) {
	if err := deployment.ValidateName(in.Name); err != nil {
		return nil, outcome{}, err
	}
	if info, err := os.Stat(in.Path); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil, outcome{}, fmt.Errorf("there is no folder or archive at %.200q; give its absolute path", in.Path)
	}
	if !t.deploying.TryLock() {
		return nil, outcome{}, errors.New("you have a deploy under way, and may have only one; call again when it has ended")
	}
	defer t.deploying.Unlock()
	stored, dropped, err := t.API.UploadPath(ctx, in.Path)
	if err != nil {
		return nil, outcome{}, err
	}
	// The path is left out, so that the next bundle is the same source whatever its file is called.
	return t.deploy(ctx, call, in.request(in.Name, deployment.Source{Kind: deployment.Upload, Upload: stored.Name}), dropped)
}

func (t *tools) deployGitHub(ctx context.Context, call *mcp.CallToolRequest, in gitHubInput) (*mcp.CallToolResult, outcome, error) {
	source, err := deployment.ParseSource(in.Repository)
	if err != nil || source.Kind != deployment.GitHub {
		return nil, outcome{}, errors.New("that is not a GitHub repository; give owner/repo or its URL, or for files call deploy_bundle")
	}
	source.Ref = cmp.Or(in.Ref, source.Ref)
	return t.deploy(ctx, call, in.request(in.Name, source), nil)
}

func (in deployInput) request(name string, source deployment.Source) client.DeployRequest {
	if in.Dir != "" {
		source.Dir = path.Clean(in.Dir)
	}
	return client.DeployRequest{Name: name, Source: source, Env: in.Env, Args: in.Args, Replace: in.Replace}
}

func (t *tools) deploy(ctx context.Context, call *mcp.CallToolRequest, request client.DeployRequest, dropped []string) (*mcp.CallToolResult, outcome, error) {
	return t.await(ctx, call, dropped, func(emit func(client.Event) error) error { return t.API.Attend(ctx, request, emit) })
}
