package code

import (
	"bytes"
	"flag"
	"fmt"
	"go/build"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	corpus        = flag.String("corpus", "", "folders of valid files to try, separated as in PATH")
	corpusFiles   = flag.Int("corpus-files", 25, "files to try per extension, drawn at random")
	corpusSymbols = flag.Int("corpus-symbols", 8, "symbols to try per file, drawn at random; 0 for all")
	corpusSize    = flag.Int64("corpus-size", 100_000, "size of the largest file to try, in bytes")
)

// tally counts what was tried on the files of one extension.
type tally struct{ files, flagged, warned, symbols, edits, unbounded, breaks, caught int }

// TestCorpus edits real files. By default it takes this project's own and Go's go/ast.
func TestCorpus(t *testing.T) {
	folders := filepath.SplitList(*corpus)
	if len(folders) == 0 {
		folders = []string{"testdata", ".", filepath.Join(build.Default.GOROOT, "src/go/ast")}
	}
	groups := corpusPaths(t, folders)
	for _, extension := range slices.Sorted(maps.Keys(groups)) {
		random := rand.New(rand.NewPCG(1, 2))
		var count tally
		for _, path := range sample(random, groups[extension], *corpusFiles) {
			tryFile(t, path, random, &count)
		}
		t.Logf("%-6s %+v", extension, count)
	}
	if len(groups) == 0 {
		t.Fatal("no files found")
	}
}

func corpusPaths(t *testing.T, folders []string) map[string][]string {
	groups := map[string][]string{}
	for _, folder := range folders {
		err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if path != folder && (entry.Name() == "testdata" || entry.Name() == "fixtures") && entry.IsDir() {
				return fs.SkipDir // holds files that are broken on purpose
			}
			if entry.Type().IsRegular() && Checkable(path) {
				if info, err := entry.Info(); err == nil && info.Size() <= *corpusSize {
					groups[filepath.Ext(path)] = append(groups[filepath.Ext(path)], path)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return groups
}

func sample[T any](random *rand.Rand, all []T, n int) []T {
	all = slices.Clone(all)
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	if n == 0 {
		return all
	}
	return all[:min(n, len(all))]
}

func refusals(problems []Problem) []Problem {
	return filter(problems, func(p Problem) bool { return !p.Warning })
}

func tryFile(t *testing.T, path string, random *rand.Rand, count *tally) {
	src, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	count.files++
	problems := Check(t.Context(), path, src)
	if refused := refusals(problems); len(refused) > 0 {
		count.flagged++
		t.Errorf("%s would be refused as a new file: %+v", path, refused[0])
	} else if len(problems) > 0 {
		count.warned++
	}
	if !HasSymbols(path) {
		return
	}
	file, err := load(path, src)
	if err != nil {
		t.Errorf("%s: %v", path, err)
		return
	}
	Outline(file.symbols())
	for i, d := range sample(random, file.definitions, *corpusSymbols) {
		if file.checkBounds(d) != nil {
			count.unbounded++
			continue
		}
		count.symbols++
		if out, err := Replace(path, src, d.Name, Text(src, d.Symbol)); err != nil || !bytes.Equal(out, src) {
			t.Errorf("%s: replacing %s with itself: %v %s", path, d.Name, err, firstDifference(src, out))
		}
		if i < 2 {
			tryEdits(t, path, src, d, count)
		}
	}
}

// tryEdits makes edits that are valid wherever the file is, and one that is not.
func tryEdits(t *testing.T, path string, src []byte, d definition, count *tally) {
	if d.Kind != kindFunc || !beginsLine(src, d.Start) || !beginsLine(src, d.head) {
		return
	}
	comment := "// changed\n"
	if languageOf(path) == python {
		comment = "# changed\n"
	}
	text := Text(src, d.Symbol)
	edits := map[string]func() ([]byte, error){
		"commenting": func() ([]byte, error) { return Replace(path, src, d.Name, indentOf(text)+comment+text) },
		"copying":    func() ([]byte, error) { return Insert(path, src, text, d.Name) },
		"deleting":   func() ([]byte, error) { return Delete(path, src, d.Name) },
	}
	for name, edit := range edits {
		count.edits++
		out, err := edit()
		if err != nil {
			t.Errorf("%s: %s %s: %v", path, name, d.Name, err)
		} else if refused := refusals(Added(t.Context(), path, src, out)); len(refused) > 0 {
			t.Errorf("%s: %s %s is refused: %+v", path, name, d.Name, refused[0])
		}
	}
	if out, err := Replace(path, src, d.Name, indentAt(src, d.head)+string(src[d.head:d.End])); err != nil || !bytes.Equal(out, src) {
		t.Errorf("%s: replacing %s without its preamble: %v %s", path, d.Name, err, firstDifference(src, out))
	}
	if closer := bytes.LastIndexAny(src[d.head:d.End], ")}"); closer >= 0 {
		count.breaks++
		if len(Added(t.Context(), path, src, splice(src, d.head+closer, d.head+closer+1, ""))) > 0 {
			count.caught++
		}
	}
}

func firstDifference(want, got []byte) string {
	wanted, gotten := strings.Split(string(want), "\n"), strings.Split(string(got), "\n")
	for i := range min(len(wanted), len(gotten)) {
		if wanted[i] != gotten[i] {
			return fmt.Sprintf("line %d is %.100q, want %.100q", i+1, gotten[i], wanted[i])
		}
	}
	return fmt.Sprintf("%d lines, want %d", len(gotten), len(wanted))
}
