package files

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestLabelSecretsAreScrubbedFromFiles(t *testing.T) {
	const dump = "goroutine 1 [select] {token: hunter2}:\nmain.main()\n\t/src/main.go:5 +0x1\n"
	path := filepath.Join(t.TempDir(), "dump.txt")
	if err := os.WriteFile(path, []byte(dump), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Load(t.Context(), path, Options{})
	if err != nil {
		t.Fatal(err)
	}
	value := file.Profile.Samples[0].Labels[0].Value
	if value != "[hidden]" ||
		bytes.Contains(file.body, []byte("hunter2")) {
		t.Errorf("label value = %q, body = %q", value, file.body)
	}
}
