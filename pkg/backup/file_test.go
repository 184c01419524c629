package backup

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func copying(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error { _, err := io.Copy(w, r); return err }
}

func sample(cause error) []byte {
	var file bytes.Buffer
	w := newWriter(&file)
	_ = w.add(entry{Kind: record, Bucket: "servers", Name: "s"}, []byte(`{"name":"notes"}`))
	_ = w.blob("s/data/1", 5, copying(strings.NewReader("a\nb\nc")))
	_ = w.add(entry{Kind: instance, Name: "s.m"}, []byte(`{"server":"s","member":"m"}`))
	_ = w.close(cause)
	return file.Bytes()
}

func TestEveryCutAndEveryFlippedBitIsRefused(t *testing.T) {
	whole := sample(nil)
	if c, err := Check(bytes.NewReader(whole)); err != nil || c.Servers != 1 || c.Instances[0].Server != "notes" {
		t.Fatal(c, err)
	}
	spoilt := [][]byte{append(slices.Clone(whole), '\n')}
	for i := range whole {
		spoilt = append(spoilt, whole[:i])
		for bit := range 8 {
			flipped := slices.Clone(whole)
			flipped[i] ^= 1 << bit
			spoilt = append(spoilt, flipped)
		}
	}
	for _, file := range spoilt {
		if _, err := Check(bytes.NewReader(file)); err == nil {
			t.Fatalf("accepted:\n%s", file)
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	for file, want := range map[string]string{
		"":                                    "not a backup",
		strings.Repeat("x", 2*maxLine):        "not a backup",
		Magic + "999\n":                       "has format 999",
		string(sample(nil)[:90]):              "cut short",
		string(sample(errors.New("no luck"))): "no luck",
	} {
		if _, err := Check(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// FuzzRead checks that whatever is accepted is just what the writer makes of its entries.
func FuzzRead(f *testing.F) {
	f.Add(sample(nil))
	f.Add(sample(errors.New("no luck")))
	f.Fuzz(func(t *testing.T, file []byte) {
		var again bytes.Buffer
		w := newWriter(&again)
		err := read(bytes.NewReader(file), func(e entry, value []byte, body io.Reader) error {
			return w.stream(e, copying(io.MultiReader(bytes.NewReader(value), body)))
		})
		if err == nil && (w.close(nil) != nil || !bytes.Equal(again.Bytes(), file)) {
			t.Errorf("accepted %q", file)
		}
		if _, checked := Check(bytes.NewReader(file)); err != nil && checked == nil {
			t.Errorf("Check passed what failed with %v", err)
		}
	})
}
