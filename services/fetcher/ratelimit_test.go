package fetcher

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

func TestPollsAreSpreadOverTheHourAndLeaveAThird(t *testing.T) {
	for _, tracks := range []int{1, 3, 100} {
		var a allowance
		start := time.Now().Truncate(time.Second)
		reset, left := start.Add(time.Hour), 59
		answer := func() {
			a.note(http.Header{"X-Ratelimit-Limit": {"60"}, "X-Ratelimit-Remaining": {fmt.Sprint(left)}, "X-Ratelimit-Reset": {fmt.Sprint(reset.Unix())}})
		}
		answer()
		var turns []time.Time
		for range tracks {
			turns = append(turns, a.book(start))
		}
		last := start
		for ; turns[0].Before(reset); turns = append(turns[1:], a.book(turns[0].Add(defaultPoll))) {
			if a.opens(false).After(turns[0]) {
				continue
			}
			if pause := turns[0].Sub(last); pause > 4*time.Minute {
				t.Errorf("with %d tracks nothing was polled for %s", tracks, pause)
			}
			last, left = turns[0], left-1
			answer()
		}
		if left < 20 || left > 25 || reset.Sub(last) > 5*time.Minute || a.opens(true).After(start) {
			t.Errorf("%d tracks left %d calls, and last polled after %s", tracks, left, last.Sub(start))
		}
	}
}
