package sanitize

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestLineAndText(t *testing.T) {
	const controlCharacters = "a\x1b[2Jb\r\nc\td\u009b\u202e\xff世界"
	if actual, expected := Line(controlCharacters), "a�[2Jb c d���世界"; actual != expected {
		t.Errorf("Line = %q, expected %q", actual, expected)
	}
	if actual, expected := Text(controlCharacters), "a�[2Jb\nc d���世界"; actual != expected {
		t.Errorf("Text = %q, expected %q", actual, expected)
	}
}

func TestLineRemovesControlCharactersFromRandomBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		raw := make([]byte, random.IntN(24))
		for i := range raw {
			raw[i] = byte(random.Uint32())
		}
		if actual := Line(string(raw)); !utf8.ValidString(actual) || strings.ContainsFunc(actual, unicode.IsControl) {
			t.Fatalf("Line(%q) = %q", raw, actual)
		}
	}
}
