package deployment

import (
	"errors"
	"strings"
)

// maxCause keeps a deployment's record small; the whole output is in its log.
const maxCause = 8 << 10

// Failure says why a deployment failed and what to do about it.
type Failure struct {
	Phase State  `json:"phase"` // filled in when the deployment fails
	Cause string `json:"cause"`
	Next  string `json:"next,omitempty"`
	// Variables are those that the server lacks. Setting them finishes the deployment.
	Variables []string `json:"variables,omitempty"`
	// Passing says that the same attempt may succeed later, as after an outage.
	Passing bool `json:"passing,omitempty"`
}

func (f *Failure) Error() string {
	if f.Next == "" {
		return f.Cause
	}
	return f.Cause + "; " + f.Next
}

func asFailure(err error, phase State) *Failure {
	failure := Failure{Cause: err.Error()}
	if known, ok := errors.AsType[*Failure](err); ok {
		failure = *known
	}
	if len(failure.Cause) > maxCause {
		cause := failure.Cause[:maxCause/2] + "\n…\n" + failure.Cause[len(failure.Cause)-maxCause/2:]
		failure.Cause = strings.ToValidUTF8(cause, "")
	}
	failure.Phase = phase
	return &failure
}

// Blame adds to an error what only the source can tell: what it lacks, or that it has no files to correct.
func (d *Deployment) Blame(err error) error {
	failure := asFailure(err, d.State)
	if d.LeftOut != "" && !failure.Passing {
		failure.Cause += "\nlikely cause: the source lacks " + d.LeftOut
	}
	if d.Source.Published() && strings.Contains(failure.Next, "slipway.toml") {
		failure.Next = "check the package's name and version, and the arguments that it needs after --"
	}
	return failure
}
