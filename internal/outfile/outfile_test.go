package outfile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWriteUniqueReplacesNoFile(t *testing.T) {
	directory := t.TempDir()
	names := []string{"report.md", "report-2.md", "report-3.md"}
	for _, name := range names {
		path, err := WriteUnique(filepath.Join(directory, names[0]), []byte(name))
		if err != nil || filepath.Base(path) != name {
			t.Fatalf("WriteUnique = %q, %v, expected %s", path, err, name)
		}
	}
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(directory, name))
		if err != nil || string(content) != name {
			t.Errorf("%s contains %q, error %v", name, content, err)
		}
	}
}
