package main

// The tasks are frozen: a change to this file or to script.go makes earlier figures void.

// task is a change that a user asks for in a published package.
type task struct {
	name   string
	source source
	ask    string
	// search is what a model would grep for. It is empty when ask names the file.
	search string
	// The change is to symbol, in file. Its code runs from the text from to the
	// text to, and an agent has to be shown all of that before it may edit.
	file, symbol, from, to string
	old, new               string
	// testFile is added to the package, and fails until the change is made.
	testFile, test string
	answer         string
}

func tasks() []task {
	return []task{{
		name: "go-small", source: source{golang, "github.com/dustin/go-humanize", "v1.0.1"},
		ask:  "Negative numbers come out wrong in ordinals.go: I get -1th and -22th. Can you fix that?",
		file: "ordinals.go", symbol: "Ordinal", from: "func Ordinal(", to: "return strconv.Itoa(x) + suffix",
		old:      "func Ordinal(x int) string {\n\tsuffix := \"th\"",
		new:      "func Ordinal(x int) string {\n\tif x < 0 && -x > 0 {\n\t\treturn \"-\" + Ordinal(-x)\n\t}\n\tsuffix := \"th\"",
		testFile: "negative_test.go", test: goTest("humanize", `Ordinal(-22) == "-22nd"`),
		answer: "A negative number now takes the suffix of its absolute value, so you get -1st and -22nd. The tests pass.",
	}, {
		name: "go-large", source: source{golang, "github.com/google/uuid", "v1.6.0"},
		ask:    "ids from our CSV import often have spaces around them and then fail validation. make the validator ignore surrounding whitespace",
		search: "func Valid",
		file:   "uuid.go", symbol: "Validate", from: "func Validate(", to: `"invalid bracketed UUID format"`,
		old:      "func Validate(s string) error {\n\tswitch len(s) {",
		new:      "func Validate(s string) error {\n\ts = strings.TrimSpace(s)\n\tswitch len(s) {",
		testFile: "spaces_test.go", test: goTest("uuid", `Validate(" 123e4567-e89b-12d3-a456-426655440000 ") == nil`),
		answer: "Validate in uuid.go now trims whitespace around the id before it checks it. Parse is as strict as before. The tests pass.",
	}, {
		name: "js-small", source: source{javascript, "bytes", "3.1.2"},
		ask:    "Parsing \"1,024kb\" gives me 1 byte. Commas between the thousands should be accepted.",
		search: "function parse",
		file:   "index.js", symbol: "parse", from: "function parse(val)", to: "return Math.floor(map[unit] * floatValue);",
		old:      "  var results = parseRegExp.exec(val);",
		new:      "  val = val.replace(/,(?=\\d{3})/g, '');\n  var results = parseRegExp.exec(val);",
		testFile: "test/commas.js", test: "require('assert').equal(require('..')('1,024kb'), 1048576)\n",
		answer: "parse in index.js now drops commas between thousands first, so \"1,024kb\" gives 1048576. The tests pass.",
	}, {
		name: "js-large", source: source{javascript, "semver", "7.6.3"},
		ask:  "In classes/semver.js, the error for a version that's too long should also say how long it actually was.",
		file: "classes/semver.js", symbol: "SemVer.constructor", from: "constructor (version, options)", to: "debug('SemVer', version, options)",
		old:      "`version is longer than ${MAX_LENGTH} characters`",
		new:      "`version is longer than ${MAX_LENGTH} characters (got ${version.length})`",
		testFile: "test/length.js", test: "require('assert').throws(() => new (require('..').SemVer)('1'.repeat(300)), /got 300/)\n",
		answer: "The error now ends with the real length, as in \"version is longer than 256 characters (got 300)\". The tests pass.",
	}, {
		name: "py-small", source: source{python, "cachetools", "5.5.0"},
		ask:    "typedkey() gives the same key for (1,) and (1.0,). It should look at the types inside tuple arguments too.",
		search: "def typedkey",
		file:   "cachetools/keys.py", symbol: "typedkey", from: "def typedkey(", to: "return key",
		old:      "    key += tuple(type(v) for v in args)",
		new:      "    key += tuple(type(v) for v in args)\n    key += tuple(type(x) for v in args if isinstance(v, tuple) for x in v)",
		testFile: "test_keys.py", test: pythonTest("cachetools.keys", "typedkey", "typedkey((1,)) != typedkey((1.0,))"),
		answer: "typedkey in cachetools/keys.py now adds the types of the items in tuple arguments, one level deep. The tests pass.",
	}, {
		name: editTask, source: source{python, "inflection", "0.5.1"},
		ask:  "make dasherize in inflection/__init__.py turn spaces into dashes as well as underscores",
		file: "inflection/__init__.py", symbol: "dasherize", from: "def dasherize(", to: "return word.replace('_', '-')",
		old:      "    return word.replace('_', '-')",
		new:      "    return word.replace('_', '-').replace(' ', '-')",
		testFile: "test_dashes.py", test: pythonTest("inflection", "dasherize", `dasherize("a b_c") == "a-b-c"`),
		answer: "dasherize now replaces spaces as well as underscores, so \"a b_c\" becomes \"a-b-c\". The tests pass.",
	}}
}

// editTask is the one whose file has about 400 lines.
const editTask = "py-large"

func goTest(pkg, condition string) string {
	return "package " + pkg + "\n\nimport \"testing\"\n\nfunc TestRequested(t *testing.T) {\n\tif !(" + condition + ") {\n\t\tt.Fail()\n\t}\n}\n"
}

func pythonTest(module, name, condition string) string {
	return "import unittest\n\nfrom " + module + " import " + name +
		"\n\n\nclass Requested(unittest.TestCase):\n    def test(self):\n        self.assertTrue(" + condition + ")\n"
}

// smallProject is where the rows without a task run. No task uses it, so that nothing of a task is cached.
func smallProject() source { return source{javascript, "ms", "2.1.3"} }

// What is said in smallProject.
const (
	greeting = "hi"
	question = "What is the usual way to publish a new version of a package like this?"
	followUp = "ok, and how would I mark it as a beta so that nobody gets it by accident?"
)

// tourStop is a message that has some lines read.
type tourStop struct {
	ask, file   string
	first, last int
}

// tour is a conversation of about 8,000 tokens.
func tour() (source, []tourStop) {
	return source{javascript, "semver", "7.6.3"}, []tourStop{
		{"Walk me through how ranges are parsed here.", "classes/range.js", 1, 190},
		{"What about tildes and carets?", "classes/range.js", 191, 380},
		{"And the wildcards and hyphens?", "classes/range.js", 381, 554},
		{"How does a single version get parsed and compared?", "classes/semver.js", 1, 130},
	}
}
