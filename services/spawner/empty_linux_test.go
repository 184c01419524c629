package spawner

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTheFirstWriteIsSeenAtOnceHoweverLongTheFolderWasEmpty(t *testing.T) {
	t.Parallel()
	for _, age := range []time.Duration{0, settleFor + 10*time.Millisecond} {
		folder := t.TempDir()
		empty := quickIsEmpty(folder)
		made, err := os.Stat(folder)
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(age)
		for range 2 {
			if !empty() {
				t.Fatalf("a folder of %v is not empty", age)
			}
		}
		// A server may set the folder's times back, as tar does.
		err = errors.Join(os.WriteFile(filepath.Join(folder, "note"), nil, 0o600), os.Chtimes(folder, made.ModTime(), made.ModTime()))
		if err != nil {
			t.Fatal(err)
		}
		if empty() {
			t.Errorf("a write to a folder of %v was missed", age)
		}
	}
}
