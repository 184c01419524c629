package agent

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestALongPhaseIsReportedAgainWithRisingProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		phases, heard := make(chan string), ""
		go func() {
			phases <- "installing"
			time.Sleep(40 * time.Second)
			phases <- "live"
			close(phases)
		}()
		report(phases, func(count int, phase string) { heard += fmt.Sprint(count, ":", phase, " ") })
		if heard != "1:installing 2:installing 3:installing 4:live " {
			t.Errorf("heard %s", heard)
		}
	})
}
