// Package words compares texts by the words that they share.
package words

import (
	"slices"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
)

// Stems returns the distinct stems of a text's telling words, sorted. It is never nil.
func Stems(text string) []string {
	var spaced strings.Builder
	for _, r := range strings.ToLower(text) {
		switch {
		case r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana): // written without spaces
			spaced.WriteString(" " + string(r) + " ")
		case unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r):
			spaced.WriteRune(r)
		default:
			spaced.WriteByte(' ')
		}
	}
	stems := []string{}
	for word := range strings.FieldsSeq(spaced.String()) {
		if !english.IsStopWord(word) {
			stems = append(stems, english.Stem(word, true))
		}
	}
	slices.Sort(stems)
	return slices.Compact(stems)
}

// Shared counts the stems that two results of Stems have in common.
func Shared(a, b []string) (count int) {
	for _, stem := range a {
		if _, found := slices.BinarySearch(b, stem); found {
			count++
		}
	}
	return count
}
