package peer

import (
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzLinesComeOutWholeOrAreReportedAsOversize(f *testing.F) {
	f.Add("\ufeff{}\r\n\nlast", 5)
	f.Add(strings.Repeat("a", 3*readSize)+"\nnext\n", readSize)
	f.Fuzz(func(t *testing.T, output string, limit int) {
		limit &= 1<<20 - 1
		s := newStdio(nil, iotest.HalfReader(strings.NewReader(output)), limit)
		for sent := range strings.Lines(output) {
			line, oversize, err := s.receive()
			want := strings.TrimSpace(strings.TrimPrefix(sent, "\ufeff"))
			if err != nil || len(sent) > limit+2 && (oversize != len(sent) || len(line) > 2*edgeSize) || len(sent) <= limit+2 && (oversize != 0 || line != want) {
				t.Fatalf("%.50q of %d bytes came out as %.50q, %d, %v", sent, len(sent), line, oversize, err)
			}
		}
		if _, _, err := s.receive(); err == nil {
			t.Fatal("a line after the end")
		}
	})
}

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
