package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tidwall/pretty"
	"golang.org/x/term"

	"github.com/slipway-mcp/slipway/pkg/printable"
)

// jsonControls are those that JSON may hold unescaped, but terminals obey.
var jsonControls = regexp.MustCompile(`[\x7f-\x9f\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// console prints text that may come from a repository or a server, and so never passes on a control sequence.
type console struct{ file *os.File }

// oneLine is the first line of a text, cut to a width.
func oneLine(text string, width int) string {
	text, _, _ = strings.Cut(strings.TrimSpace(printable.Text(text)), "\n")
	line := []rune(strings.ReplaceAll(text, "\t", " "))
	if len(line) > width {
		return string(line[:max(0, width-1)]) + "…"
	}
	return string(line)
}

func (c console) printf(format string, args ...any) {
	fmt.Fprint(c.file, printable.Text(fmt.Sprintf(format, args...)))
}

// table aligns columns. A cell of the last column may have several lines.
func (c console) table(rows [][]string) {
	buffer := bufio.NewWriter(c.file) // or each cell is a write
	defer buffer.Flush()
	w := tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		line := printable.Text(strings.Join(row, "\t"))
		fmt.Fprintln(w, strings.ReplaceAll(line, "\n", "\n"+strings.Repeat("\t", len(row)-1)))
	}
	w.Flush()
}

// document prints one indented JSON value, and record one that is a line of a stream.
func (c console) document(value any) error { return c.encode(value, "  ") }
func (c console) record(value any) error   { return c.encode(value, "") }

// array is document for values that are JSON already. encoding/json would take longer to check them than the API took to give them.
func (c console) array(items []json.RawMessage) error {
	text := []byte("[")
	for i, item := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, item...)
	}
	_, err := jsonWriter{c.file}.Write(pretty.PrettyOptions(append(text, ']'), &pretty.Options{Indent: "  "}))
	return err
}

func (c console) encode(value any, indent string) error {
	encoder := json.NewEncoder(jsonWriter{c.file})
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	return encoder.Encode(value)
}

// width is the terminal's, or 0 for anything that cannot redraw a line.
func (c console) width() int {
	width, _, err := term.GetSize(int(c.file.Fd()))
	if err != nil || os.Getenv("TERM") == "dumb" {
		return 0
	}
	return width
}

// jsonWriter passes on whole JSON values, unchanged in meaning, with every control character escaped.
type jsonWriter struct{ w io.Writer }

func (j jsonWriter) Write(p []byte) (int, error) {
	if printable.IsBare(p) {
		return j.w.Write(p)
	}
	_, err := j.w.Write(jsonControls.ReplaceAllFunc(p, func(control []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, []rune(string(control))[0])
	}))
	return len(p), err
}

// print shows a command's result: the value with --json, and otherwise the words.
func (c *cli) print(value any, format string, args ...any) error {
	if c.json {
		return c.out.document(value)
	}
	c.out.printf(format, args...)
	return nil
}

// commentary is where a command says how it is getting on.
func (c *cli) commentary() console {
	if c.json {
		return c.notes
	}
	return c.out
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// printEach shows part of a stream: a JSON record for each item with --json, and otherwise a line.
func printEach[T any](c *cli, items []T, line func(T) string) error {
	if c.json {
		for _, item := range items {
			if err := c.out.record(item); err != nil {
				return err
			}
		}
		return nil
	}
	var batch strings.Builder
	for _, item := range items {
		batch.WriteString(line(item))
		batch.WriteByte('\n')
	}
	c.out.printf("%s", &batch)
	return nil
}
