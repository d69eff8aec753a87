package eval

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"homecode/tools/textfile"
)

// track is how one language's exercises are checked. Go and Python need no command of their own.
type track struct {
	Header
	// disabled matches what keeps a test from running, and enabled replaces it.
	disabled, enabled string
}

func tracks() map[string]track {
	return map[string]track{
		".go": {}, ".py": {},
		".rs": {Header: Header{Needs: []string{"cargo"}, Command: "cargo test -- --include-ignored", Expect: `test result: ok\. [1-9]`}},
		".cpp": {Header: Header{Needs: []string{"cmake", "c++"}, Expect: `All tests passed`,
			Command: "cmake -B build -DEXERCISM_RUN_ALL_TESTS=1 && cmake --build build"}},
		".js": {Header{Needs: []string{"npm"}, Prepare: "npm install --no-audit --no-fund", Command: "npm test", Expect: `Tests: .*\d+ passed`},
			`\bx(test|it|describe)\b`, "$1"},
		".java": {Header{Needs: []string{"javac"}, Prepare: "./gradlew --no-daemon dependencies", Command: "./gradlew --no-daemon test", Expect: ` PASSED\n`},
			`@Disabled\b.*`, ""},
	}
}

// loadExercises reads a checkout of the Aider Polyglot benchmark, or any folder of it.
func loadExercises(folder fs.FS) ([]Task, error) {
	configs, err := doublestar.Glob(folder, "{*/exercises/practice/*/,exercises/practice/*/,practice/*/,*/,}.meta/config.json")
	if err != nil {
		return nil, err
	}
	tasks := make([]Task, len(configs))
	for i, config := range configs {
		dir := path.Dir(path.Dir(config))
		if tasks[i], err = loadExercise(folder, dir); err != nil {
			return nil, fmt.Errorf("%s: %w", dir, err)
		}
	}
	return tasks, nil
}

func loadExercise(folder fs.FS, dir string) (Task, error) {
	files, err := readFolder(folder, dir)
	if err != nil {
		return Task{}, err
	}
	var config struct {
		Files struct{ Solution, Test, Example []string }
	}
	if err := json.Unmarshal([]byte(textfile.Decode(files[".meta/config.json"])), &config); err != nil {
		return Task{}, fmt.Errorf("read .meta/config.json: %w", err)
	}
	listed := config.Files
	if len(listed.Solution) == 0 || len(listed.Test) == 0 {
		return Task{}, fmt.Errorf(".meta/config.json names %d solution files and %d tests", len(listed.Solution), len(listed.Test))
	}
	track, known := tracks()[path.Ext(listed.Test[0])]
	if !known {
		return Task{}, fmt.Errorf("there is no way to run %s", listed.Test[0])
	}
	task := Task{Header: track.Header, Name: strings.Replace(dir, "exercises/practice/", "", 1), Project: files, Check: Files{}, Editable: listed.Solution}
	for _, name := range []string{"introduction", "instructions", "instructions.append"} {
		task.Prompt += textfile.Decode(files[".docs/"+name+".md"]) + "\n"
	}
	task.Prompt = strings.TrimSpace(task.Prompt) + "\n\nImplement this in " + strings.Join(listed.Solution, " and ") +
		", so that the tests pass. Keep the names that are there, and use only the standard library."
	maps.DeleteFunc(files, func(name string, _ []byte) bool { // .meta, .approaches and .articles all hold solutions
		return name[0] == '.' && strings.Contains(name, "/") || slices.Contains(listed.Example, name)
	})
	for name, data := range files {
		if slices.Contains(listed.Test, name) {
			if track.disabled != "" {
				files[name] = regexp.MustCompile(track.disabled).ReplaceAll(data, []byte(track.enabled))
			}
			task.Check[name] = files[name]
		}
	}
	return task, task.validate()
}
