package files

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"homecode/tools"
)

const (
	// maxScanned is how much of a message is searched for names; what follows is mostly pasted.
	maxScanned  = 8 << 10
	maxMentions = 32
)

// mention is a word of a message that may name a file or a symbol.
type mention struct {
	// path and symbol are the word as each of these, or "" if it cannot be one.
	path, symbol string
	// line is the 12 of "main.go:12".
	line int
	// weak marks a symbol that may be an ordinary word, and so counts only in a named file.
	weak bool
}

var mentionPatterns = sync.OnceValue(func() (p struct{ word, place, file, fileName, identifier, codeLike *regexp.Regexp }) {
	p.word = regexp.MustCompile("```|`[^`\n]+`" + `|@"[^"\n]+"|[\pL\pN_@./~$+:\[\]-]+\(?`)
	p.place = regexp.MustCompile(`^(.*?):(\d{1,9})([:-]\d+)?$`)
	p.file = regexp.MustCompile(`/|[^.]\.\pL[\pL\pN]*$|^\.\pL|^\p{Lu}\pL+file$`)
	p.fileName = regexp.MustCompile(`^[^\p{Lu}]*\.[a-z]{1,4}$`)
	p.identifier = regexp.MustCompile(`^[\pL_$][\pL\pN_$]*(\.[\pL_$][\pL\pN_$]*)*$`)
	p.codeLike = regexp.MustCompile(`[\p{Ll}\pN]\p{Lu}|\p{Lu}{2}\p{Ll}{2}|\pL_|_\pL|\pL\pL\.\pL\pL`)
	return p
})

// mentions lists what a message may name, in the order of first mention. Code in
// a fence names files only.
func mentions(message string) []mention {
	message = tools.Head(message, maxScanned)
	var found []mention
	fenced, weak := false, 0
	for _, at := range mentionPatterns().word.FindAllStringIndex(message, -1) {
		word := message[at[0]:at[1]]
		if word == "```" {
			fenced = !fenced
			continue
		}
		m := parseMention(word)
		before := strings.TrimRight(message[:at[0]], " ")
		if startsSentence := before == "" || strings.ContainsAny(before[len(before)-1:], ".?!\n"); fenced || m.weak && (startsSentence || weak == maxMentions/2) {
			m.symbol = ""
		}
		if m.path == "" && m.symbol == "" || slices.Contains(found, m) {
			continue
		}
		if m.weak {
			weak++
		}
		if found = append(found, m); len(found) == maxMentions {
			break
		}
	}
	return found
}

func parseMention(word string) (m mention) {
	patterns := mentionPatterns()
	marked := word[0] == '`' || word[0] == '@'
	word = strings.TrimRight(strings.Trim(strings.TrimPrefix(word, "@"), "`\""), ".:(-") + word[len(strings.TrimSuffix(word, "(")):]
	name, _, called := strings.Cut(word, "(")
	if path := strings.TrimSuffix(word, "("); marked || patterns.file.MatchString(strings.TrimRight(path, ":-0123456789")) {
		m.path = path
		if place := patterns.place.FindStringSubmatch(path); place != nil {
			m.path = place[1]
			m.line, _ = strconv.Atoi(place[2])
		}
	}
	if name = strings.ReplaceAll(name, "::", "."); patterns.identifier.MatchString(name) && (called || !patterns.fileName.MatchString(name)) {
		m.weak = !marked && !called && !patterns.codeLike.MatchString(name)
		if !m.weak || len(name) > 1 && unicode.IsUpper([]rune(name)[0]) {
			m.symbol = name
		}
	}
	return m
}

var credentialName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|/)\.(ssh|aws|gnupg|kube|docker|git)/` +
		`|(^|/)(\.env[^/]*|\.dev\.vars|[._]netrc|\.(npmrc|yarnrc[^/]*|pypirc|pgpass|htpasswd|my\.cnf|s3cfg|git-credentials)|id_(rsa|dsa|ecdsa|ed25519)[^/]*|kubeconfig)$` +
		`|(credentials?|secrets?|token|service[-_]?account[^/]*)(\.(json|ya?ml|toml|ini|txt|xml|cfg|conf|properties))?$` +
		`|\.(env|pem|key|p8|p12|pfx|jks|keystore|tfvars|tfstate)$`)
})

// holdsCredentials judges by a file's name alone.
func holdsCredentials(rel string) bool { return credentialName().MatchString(rel) }
