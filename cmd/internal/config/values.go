package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kballard/go-shellquote"
)

// Think is how long a model may reason in one step.
type Think string

// The thinking levels.
const (
	ThinkOff  Think = "off"
	ThinkLow  Think = "low"
	ThinkHigh Think = "high"
)

const (
	minContext = 512
	maxTokens  = 1 << 24
)

// ParseThink reads a thinking level.
func ParseThink(text string) (Think, error) {
	switch level := Think(fold(text)); level {
	case ThinkOff, ThinkLow, ThinkHigh:
		return level, nil
	}
	return "", fmt.Errorf("%q is not off, low or high", text)
}

// ParseMaxTokens reads "auto", which gives 0, or a number of tokens.
func ParseMaxTokens(text string) (int, error) { return parseTokens(text, 1) }

// ParseContext reads "auto", which gives 0, or a window size such as 32768 or 32k.
func ParseContext(text string) (int, error) { return parseTokens(text, minContext) }

// ParseSwitch reads on or off, in any of the usual spellings.
func ParseSwitch(text string) (bool, error) {
	switch fold(text) {
	case "on", "true", "yes", "1":
		return true, nil
	case "off", "false", "no", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is not on or off (true or false)", text)
}

func parseTokens(text string, least int) (int, error) {
	if fold(text) == "auto" || fold(text) == "0" {
		return 0, nil
	}
	digits, kilo := strings.CutSuffix(fold(text), "k")
	count, err := strconv.ParseInt(digits, 10, 32)
	if kilo {
		count *= 1024
	}
	if err != nil || count < int64(least) || count > maxTokens {
		return 0, fmt.Errorf("%q is not auto or a whole number of tokens from %d to %d", text, least, maxTokens)
	}
	return int(count), nil
}

func parseEngineSource(text string) (string, error) {
	if source := fold(text); source == "" || source == "github" || source == "conda" {
		return source, nil
	}
	return "", fmt.Errorf("%q is not github or conda", text)
}

func fold(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// ErrNewer is a config.toml in a later format. Load then gives the defaults and the variables.
var ErrNewer = errors.New("from a newer homecode")

func checkVersion(value any) error {
	version, err := asQuantity[int64](1, 1, 1e6)(value)
	if version > formatVersion {
		return fmt.Errorf("format %d is %w; run homecode --update", version, ErrNewer)
	}
	return err
}

// asScalar spells a TOML string, number or boolean as text.
func asScalar(value any) (string, error) {
	switch value.(type) {
	case string, int64, float64, bool:
		return fmt.Sprint(value), nil
	}
	return "", errors.New("expected one text, number or switch")
}

// spelled lets a parser of flags read a value of the file too.
func spelled[T any](parse func(string) (T, error)) func(any) (T, error) {
	return func(value any) (parsed T, err error) {
		text, err := asScalar(value)
		if err != nil {
			return parsed, err
		}
		return parse(text)
	}
}

// asText never quotes the value in an error, since it may be a key.
func asText(value any) (string, error) {
	text, ok := value.(string)
	if !ok {
		return "", errors.New("expected text in quotes")
	}
	text = strings.TrimSpace(text)
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("expected one line of text without control characters")
	}
	return text, nil
}

func asURL(value any) (string, error) {
	text, err := asText(value)
	if err != nil || text == "" {
		return "", err
	}
	if u, err := url.Parse(text); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", errors.New("expected an address that starts with http:// or https://")
	}
	return text, nil
}

func asBaseURL(value any) (string, error) {
	address, err := asURL(value)
	return strings.TrimRight(address, "/"), err
}

// asQuantity reads a number of units within bounds.
func asQuantity[T ~int64](unit T, least, most float64) func(any) (T, error) {
	return spelled(func(text string) (T, error) {
		number, err := strconv.ParseFloat(fold(text), 64)
		if err == nil && number >= least && number <= most {
			return T(number * float64(unit)), nil
		}
		return 0, fmt.Errorf("%q is not a number from %.0f to %.0f", text, least, most)
	})
}

// asWords takes a list, or splits text as a shell would without expanding anything.
func asWords(value any) ([]string, error) {
	switch value := value.(type) {
	case string:
		// Flags pasted from a web page often have no-break spaces between them.
		words, err := shellquote.Split(strings.ReplaceAll(value, "\u00a0", " "))
		if err != nil {
			return nil, fmt.Errorf("split into words: %w", err)
		}
		return words, nil
	case []any:
		words := make([]string, len(value))
		for i, item := range value {
			var err error
			if words[i], err = asScalar(item); err != nil {
				return nil, fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return words, nil
	}
	return nil, errors.New("expected a list or text in quotes")
}

// asPorts reads port numbers, parted by spaces or commas.
func asPorts(value any) ([]int, error) {
	words, err := asWords(value)
	var ports []int
	for word := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(words, " "), ",", " ")) {
		port, err := strconv.ParseUint(word, 10, 16)
		if err != nil {
			return nil, fmt.Errorf("%q is not a port", word)
		}
		ports = append(ports, int(port))
	}
	return ports, err
}

// asMap reads a table whose keys are the user's own.
func asMap[T any](value any, convert func(any) (T, error)) (map[string]T, error) {
	table, ok := value.(map[string]any)
	if !ok {
		return nil, errNotTable
	}
	converted := make(map[string]T, len(table))
	for _, key := range slices.Sorted(maps.Keys(table)) {
		item, err := convert(table[key])
		if err != nil {
			return nil, under(key, err)
		}
		converted[key] = item
	}
	return converted, nil
}
