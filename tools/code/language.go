package code

import (
	"context"
	"path/filepath"
	"strings"
)

// language is a programming language or data format; the zero value is unknown.
type language int

const (
	golang language = iota + 1
	python
	tsx // also JavaScript, of which it is a superset
	typescript
	rust
	java
	clang
	cpp
	kotlin
	strictJSON
	commentedJSON
	jsonLines
	yamlData
	tomlData
	shell
)

func languageOf(path string) language {
	path = strings.ToLower(path)
	switch filepath.Ext(path) {
	case ".go":
		return golang
	case ".py", ".pyi", ".pyw":
		return python
	case ".js", ".jsx", ".mjs", ".cjs", ".tsx":
		return tsx
	case ".ts", ".mts", ".cts":
		return typescript
	case ".rs":
		return rust
	case ".java":
		return java
	case ".c":
		return clang
	case ".h", ".cc", ".cpp", ".cxx", ".c++", ".hh", ".hpp", ".hxx", ".h++", ".ipp", ".tpp", ".cu", ".cuh", ".ino":
		return cpp
	case ".kt", ".kts":
		return kotlin
	case ".json", ".ipynb", ".geojson", ".webmanifest":
		if allowsComments(path) {
			return commentedJSON
		}
		return strictJSON
	case ".jsonc", ".code-workspace", ".code-snippets", ".babelrc":
		return commentedJSON
	case ".jsonl", ".ndjson":
		return jsonLines
	case ".yaml", ".yml":
		return yamlData
	case ".toml":
		return tomlData
	case ".sh", ".bash", ".bashrc", ".bash_profile":
		return shell
	}
	return 0
}

// allowsComments knows the .json files whose readers accept comments.
func allowsComments(path string) bool {
	folders := "/" + filepath.Dir(path) + "/"
	for _, folder := range []string{".vscode", ".devcontainer", ".zed", ".cursor"} {
		if strings.Contains(folders, "/"+folder+"/") {
			return true
		}
	}
	name := filepath.Base(path)
	stem, _, _ := strings.Cut(strings.TrimPrefix(name, "."), ".")
	switch stem {
	case "jsconfig", "devcontainer", "eslintrc", "oxlintrc", "babelrc", "tslint", "deno", "turbo", "typedoc",
		"api-extractor", "rush", "cspell", "pyrightconfig", "appsettings", "launchsettings", "language-configuration":
		return true
	}
	return strings.Contains(name, "tsconfig")
}

func (l language) hasParser() bool { return l == golang || hasGrammar(l) }

func (l language) parse(ctx context.Context, src []byte) (syntaxTree, error) {
	if l == golang {
		return parseGo(src), nil
	}
	return parseWithGrammar(ctx, l, src)
}
