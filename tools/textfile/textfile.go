// Package textfile reads the files that people write for homecode, such as
// configuration, personas and notes, however their editor saved them.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text without a byte-order mark and with "\n" line
// endings. It refuses a file of more than limit bytes.
func Read(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return "", err
	}
	if int64(len(raw)) > limit {
		return "", fmt.Errorf("%s is larger than %d KiB", path, limit>>10)
	}
	return Decode(raw), nil
}

// Decode is Read for bytes in hand. Those that are not text become U+FFFD.
func Decode(raw []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw) // it replaces rather than fails
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
}
