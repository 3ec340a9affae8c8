package configfile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/workbench/workbench/internal/units"
)

// maxFileSize is far above any real manifest.
const maxFileSize = 16 << 20

// textFile is a file's content, and the same decoded to UTF-8.
type textFile struct {
	content  []byte
	encoding encoding.Encoding
	text     string
}

// readTextFile returns an error unless encoding the text reproduces the file exactly.
func readTextFile(path string) (textFile, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return textFile{}, err
	case !info.Mode().IsRegular():
		return textFile{}, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxFileSize:
		return textFile{}, fmt.Errorf("%s exceeds the config file size limit of %s", path,
			units.Bytes.Format(maxFileSize))
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return textFile{}, err
	}
	textEncoding := detectEncoding(content)
	text, decodeErr := textEncoding.NewDecoder().Bytes(content)
	roundTrip, encodeErr := textEncoding.NewEncoder().Bytes(text)
	if decodeErr != nil || encodeErr != nil || !bytes.Equal(roundTrip, content) || bytes.IndexByte(text, 0) >= 0 {
		return textFile{}, fmt.Errorf("%s has an unsupported text encoding; save it as UTF-8", path)
	}
	return textFile{content, textEncoding, string(text)}, nil
}

// detectEncoding returns the encoding indicated by the byte order mark. Its encoder writes the mark back.
func detectEncoding(content []byte) encoding.Encoding {
	for byteOrderMark, textEncoding := range map[string]encoding.Encoding{
		"\xef\xbb\xbf": unicode.UTF8BOM,
		"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		if bytes.HasPrefix(content, []byte(byteOrderMark)) {
			return textEncoding
		}
	}
	return encoding.Nop
}

// syntax selects the parser of a file.
type syntax int

const (
	dotenvSyntax syntax = iota
	systemdSyntax
	yamlSyntax // includes JSON
)

var (
	// yamlStartPattern matches a text whose first statement is a document marker or a key, or that has an apiVersion.
	yamlStartPattern = regexp.MustCompile(
		`\A(?:\s|#[^\r\n]*[\r\n])*(?:---|[\w.-]+:\s)|(?m)^[\s{]*"?apiVersion"?\s*:`)
	// unitStartPattern matches a text whose first statement is a section of a unit file.
	unitStartPattern = regexp.MustCompile(`\A(?:\s|[#;][^\r\n]*[\r\n])*\[(?:Unit|Service|Install|Container)\]`)
)

func detectSyntax(path, text string) syntax {
	switch {
	case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
		return yamlSyntax
	case isServicePath(path) || unitStartPattern.MatchString(text):
		return systemdSyntax
	case yamlStartPattern.MatchString(text):
		return yamlSyntax
	}
	return dotenvSyntax
}
