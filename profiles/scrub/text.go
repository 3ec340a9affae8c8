// Package scrub removes secrets and personal data from evidence before it is recorded or displayed.
package scrub

import (
	"regexp"
	"strings"
	"sync"
)

// Hidden replaces a removed value.
const Hidden = "[hidden]"

const secretWords = `pass|pwd|secret|token|key|credential|auth|bearer|cookie|session|signature|salt|dsn|webhook|` +
	`private|license|jwt|\bsig\b|\bpw\b`

var (
	getSecretNamePattern = compileLazily(`(?i)` + secretWords + `|e-?mail|[._-](pw|sig)$`)

	// secretPatterns keep their first and last group, and hide the text between them.
	secretPatterns = []func() *regexp.Regexp{
		compileLazily(`(://)[^\s]*(@)`),
		compileLazily(`(^|[\s=])[\w.-]*:[^\s/][^\s]*(@)`), // MySQL's user:password@tcp(host)
		compileLazily(`(?i)(\b(?:bearer|basic) +)[^\s"']+()`),
		compileLazily(`(?i)((?:` + secretWords + `)[\w.-]*["']?\s*[=:]\s*)(?:"[^"]*"|'[^']*'|[^\s&;]+)()`),
		compileLazily(`()[\w.+-]+(?:@|%40)[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}()`),  // e-mail address
		compileLazily(`()\b(?:eyJ|[sr]k_(?:live|test)_|gh[opsu]_|xox[abp]-|AKIA)[\w.-]{8,}()`), // token prefixes
	}
	longWord            = regexp.MustCompile(`[\w+-]{20,}`)
	letterDigitBoundary = regexp.MustCompile(`[A-Za-z]\d|\d[A-Za-z]`)
)

// compileLazily keeps a large pattern out of the start-up time of commands that do not use it.
func compileLazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Text hides each of knownSecrets, and anything that looks like a credential or an e-mail address.
func Text(text string, knownSecrets ...string) string {
	for _, secret := range knownSecrets {
		text = strings.ReplaceAll(text, secret, Hidden)
	}
	for _, getPattern := range secretPatterns {
		text = getPattern().ReplaceAllString(text, "${1}"+Hidden+"${2}")
	}
	// A name has few boundaries between a letter and a digit. A random key has many.
	const minBoundaries = 3
	return longWord.ReplaceAllStringFunc(text, func(word string) string {
		if len(letterDigitBoundary.FindAllStringIndex(word, minBoundaries)) == minBoundaries {
			return Hidden
		}
		return word
	})
}

// scrubValue hides the whole value if its key names a secret, and otherwise the secrets within it.
func scrubValue(key, value string) string {
	if value != "" && getSecretNamePattern().MatchString(key) {
		return Hidden
	}
	return Text(value)
}
