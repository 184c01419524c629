package spawner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFolderIsEmptyOnlyIfItHoldsNothingOrIsMissing(t *testing.T) {
	for _, name := range []string{"note", ".hidden", "...", strings.Repeat("n", 255)} {
		folder := t.TempDir()
		file := filepath.Join(folder, name)
		if !isEmpty(folder) || !isEmpty(file) {
			t.Error("a new folder, or a missing one, is not empty")
		}
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if isEmpty(folder) || isEmpty(file) {
			t.Errorf("%q, or its folder, counts as an empty folder", name)
		}
	}
}
