//go:build !cgo

package code

import (
	"context"
	"errors"
)

func hasGrammar(language) bool { return false }

func parseWithGrammar(context.Context, language, []byte) (syntaxTree, error) {
	return nil, errors.New("this build has no grammars, since they need cgo")
}
