package code

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const goSource = `package kiln

import "fmt"

const (
	// Limit is in degrees.
	Limit = 1300
	Step  = 10
)

// Kiln fires pots.
type Kiln[T any] struct {
	heat int
}

// Fire heats it.
//
//go:noinline
func (k *Kiln[T]) Fire() {
	fmt.Println(Limit)
}

func (k Kiln[T]) Close() {}

func (s shelf) Close() {}

func init() {}

func init() {}
`

// needSymbols skips a language that a build without cgo lacks.
func needSymbols(t testing.TB, path string) {
	if !HasSymbols(path) && !hasGrammar(python) {
		t.Skip("needs cgo")
	}
}

func fixture(t testing.TB, name string) []byte {
	if name == "kiln.go" {
		return []byte(goSource)
	}
	src, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return src
}

func fixtureSymbols(t *testing.T, name string) []Symbol {
	needSymbols(t, name)
	symbols, err := Symbols(name, fixture(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return symbols
}

var outlines = map[string]string{
	"kiln.go":   "import 3|const 5-9| const Limit, Step 6-8|type Kiln 11-14|Kiln.Fire 16-21|Kiln.Close 23|shelf.Close 25|init#1() 27|init#2() 29",
	"kiln.py":   "var LIMIT, STEP 5-6|class Kiln 9-27| heat#1(self) 11-18| heat#2(self, degrees: int) 20-22| label 24-27|cone 30-32|block __main__ 35-36",
	"kiln.ts":   "const LIMIT 1|class Kiln 3-13| var heat 6| fire 8-12|interface Shelf 15-17| load 16|cone#1(degrees: number) 19|cone#2(degrees: number | string) 20-22|const glazes 24-29| mix 25-27| dip 28|suite kiln 31-35| test gets hot 32-34",
	"kiln.rs":   "const LIMIT 2|struct Kiln 4-8|impl Kiln 10-17| fire 11-16|impl Display for Kiln 19-23| fmt 20-22|mod tests 25-29| fires 27-28",
	"Kiln.java": "class Kiln 1-24| var heat 3| Kiln 5| fire#1(int degrees) 7-11| fire#2(String cone) 13-15| enum Door 17-23|  safe 20-22",
	"kiln.c":    "macro LIMIT 1|type kiln 3-5|fire#1(kiln *k) 7|var on_done 8|fire#2(kiln *k) 11-15",
	"kiln.cpp":  "namespace pottery 1-20| class Kiln 3-13|  ~Kiln 7|  fire#1(int degrees) 8|  operator< 9|  var heat 12| Kiln.fire#2(int degrees) 15-18|Kiln.Fires 22-24",
	"Kiln.kt":   "var LIMIT 1|class Kiln 3-13| fire 5-8| companion Companion 10-12|  cold 11|String.glaze 15-16",
}

func TestOutline(t *testing.T) {
	for name, want := range outlines {
		t.Run(name, func(t *testing.T) {
			if got := strings.ReplaceAll(Outline(fixtureSymbols(t, name)), "\n", "|"); got != want+"|" {
				t.Errorf("got  %s\nwant %s|", got, want)
			}
		})
	}
}

func TestFind(t *testing.T) {
	for file, spellings := range map[string]map[string]string{
		"kiln.go": {
			"Fire": "Kiln.Fire", "(*Kiln).Fire": "Kiln.Fire", "Kiln::Fire": "Kiln.Fire", "Kiln#Fire": "Kiln.Fire", "`Fire()`": "Kiln.Fire",
			"func (k *Kiln[T]) Fire() {": "Kiln.Fire", "func Fire": "Kiln.Fire", "type Kiln": "Kiln", "init#2": "init#2", "init#2()": "init#2", "Fire#1": "Kiln.Fire",
			"type Kiln struct": "Kiln", "Close": "!Kiln.Close (line 23", "init": "!init#2 (line 29", "Kiln.Fier": "!nearest: Kiln.Fire", "Oven.Fire": "!nearest: Kiln.Fire",
			"init#3": "!nearest: init#1, init#2", "zzzzzzz": "!the file has: import", "": "!no symbol",
		},
		"kiln.py":   {"async def label(self):": "Kiln.label", "heat#2": "Kiln.heat#2", "class Kiln:": "Kiln", "heat#2(self, degrees: int)": "Kiln.heat#2"},
		"Kiln.java": {"Kiln": "Kiln", "Kiln.Kiln": "Kiln.Kiln", "fire(String cone)": "Kiln.fire#2", "fire(int)": "Kiln.fire#1", "Door.safe": "Kiln.Door.safe"},
		"kiln.c":    {"fire": "fire#2", "static int *fire(kiln *k)": "fire#2", "fire#1": "fire#1"},
		"kiln.cpp":  {"Kiln<T>::fire": "pottery.Kiln.fire#2", "Kiln::operator<": "pottery.Kiln.operator<"},
		"kiln.rs":   {"Kiln": "Kiln", "impl Kiln": "impl Kiln", "impl<T> Kiln<T>": "impl Kiln", "Kiln::fmt": "Kiln.fmt", "impl Display for Kiln": "impl Display for Kiln"},
		"kiln.ts":   {"gets hot": "kiln.gets hot", "test gets hot": "kiln.gets hot"},
		"Kiln.kt":   {"Kiln.cold": "Kiln.Companion.cold", "glaze": "String.glaze"},
	} {
		t.Run(file, func(t *testing.T) {
			symbols := fixtureSymbols(t, file)
			for name, want := range spellings {
				got, err := Find(symbols, name)
				if message, fails := strings.CutPrefix(want, "!"); fails {
					if err == nil || !strings.Contains(err.Error(), message) {
						t.Errorf("Find(%q) = %q, %v; want an error with %q", name, got.Name, err, message)
					}
				} else if got.Name != want {
					t.Errorf("Find(%q) = %q, %v; want %q", name, got.Name, err, want)
				}
			}
		})
	}
}

func TestSymbolsRefusals(t *testing.T) {
	for _, c := range []struct{ path, src, want string }{
		{"notes.txt", "hello", "no symbols"},
		{"a.go", strings.Repeat(" ", MaxSize+1), "over 4 MiB"},
		{"a.go", "\xff\xfep\x00", "UTF-16"},
	} {
		if _, err := Symbols(c.path, []byte(c.src)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}
