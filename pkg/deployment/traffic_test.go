package deployment_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func TestAFloodOfDenialsIsBoundedAndHidesNothingReached(t *testing.T) {
	traffic := deployment.Traffic{Reached: []deployment.Destination{{Address: "a.com:443", Count: 1}}}
	for i := range 1000 {
		traffic.Add(deployment.Traffic{Denied: []deployment.Destination{{Address: fmt.Sprint(i / 2), Count: 1, Last: time.Unix(int64(i), 0)}}})
	}
	latest := deployment.Destination{Address: "499", Count: 2, Last: time.Unix(999, 0)}
	if len(traffic.Reached) != 1 || len(traffic.Denied) != deployment.MaxDestinations || traffic.Denied[0] != latest {
		t.Errorf("got %v", traffic)
	}
}
