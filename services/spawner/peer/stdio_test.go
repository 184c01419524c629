package peer

import "testing"

func TestABrokenAnswerIsTracedToItsCall(t *testing.T) {
	for line, want := range map[string]string{
		`{"jsonrpc":"2.0","id":7,"result":{"x":NaN}}`:        "7",
		`{"id": 7, "jsonrpc": "2.0", "error": {`:             "7",
		`{"result":{"id":1,"x":NaN},"jsonrpc":"2.0","id":7}`: "7",
		`{"jsonrpc":"2.0","id":7,"method":"ping",}`:          "",
		`{"level":30,"id":7}`:                                "",
		`sending {"result":{},"id":7}`:                       "",
	} {
		if got := intendedID(line); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
