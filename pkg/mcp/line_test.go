package mcp

import (
	"bufio"
	"strings"
	"testing"
)

func FuzzLinesComeOutWholeOrAreReportedAsOversize(f *testing.F) {
	f.Add("a\r\n\nlong line\nlast", uint16(4))
	f.Add("<"+strings.Repeat("x", 3*LineEdge)+">\r\nnext", uint16(9))
	f.Add(strings.Repeat("x", 15)+"\r\n", uint16(15))
	f.Fuzz(func(t *testing.T, text string, limit uint16) {
		in := bufio.NewReaderSize(strings.NewReader(text), 16)
		for want := range strings.Lines(text) {
			want = strings.TrimSuffix(strings.TrimSuffix(want, "\n"), "\r")
			size := 0
			if len(want) > int(limit) {
				size, want = len(want), string(edges([]byte(want)))
			}
			got, oversize, err := ReadLine(in, int(limit))
			near := min(len(want), LineEdge/2)
			if err != nil || oversize != size || len(got) > len(want) || size == 0 && got != want ||
				!strings.HasPrefix(got, want[:near]) || !strings.HasSuffix(got, want[len(want)-near:]) {
				t.Fatalf("%.50q came out as %.50q, %d, %v", want, got, oversize, err)
			}
		}
		if _, _, err := ReadLine(in, int(limit)); err == nil {
			t.Fatal("a line after the end")
		}
	})
}
