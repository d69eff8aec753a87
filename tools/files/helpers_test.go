package files

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"homecode/tools"
)

// bench is a project in a temporary folder, beside a home folder, and its tools.
type bench struct {
	testing.TB
	*Set
}

func newBench(t testing.TB, pathsAndContents ...string) bench {
	base := tools.Real(t.TempDir())
	project := filepath.Join(base, "project")
	b := bench{t, New(tools.Workspace{
		Project: project, Dir: project, Writable: project, Home: filepath.Join(base, "home"),
		Secret:    []string{filepath.Join(base, "home/state"), filepath.Join(project, "vault/keys")},
		Protected: []string{filepath.Join(project, "conf/homecode")},
	})}
	b.must(os.Mkdir(project, 0o755))
	for i := 0; i < len(pathsAndContents); i += 2 {
		b.put(pathsAndContents[i], pathsAndContents[i+1])
	}
	return b
}

func (b bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b bench) path(rel string) string { return filepath.Join(b.ws.Project, rel) }

func (b bench) put(rel, content string) {
	b.Helper()
	b.must(os.MkdirAll(filepath.Dir(b.path(rel)), 0o755))
	b.must(os.WriteFile(b.path(rel), []byte(content), 0o644))
}

func (b bench) holds(rel, want string) {
	b.Helper()
	if got, err := os.ReadFile(b.path(rel)); err != nil || string(got) != want {
		b.Errorf("%s holds %q, %v; want %q", rel, got, err, want)
	}
}

func (b bench) lacks(rel string) {
	b.Helper()
	if tools.Exists(b.path(rel)) {
		b.Errorf("%s exists", rel)
	}
}

// plan plans a call whose arguments come in their declared order.
func (b bench) plan(name string, values ...any) (tools.Action, error) {
	for _, tool := range b.Tools() {
		if tool.Name == name {
			args := tools.Args{}
			for i, value := range values {
				args[tool.Params[i].Name] = value
			}
			return tool.Plan(b.Context(), args)
		}
	}
	panic("no tool " + name)
}

// call stands in for a gate whose user always says yes.
func (b bench) call(name string, values ...any) (output string, ok bool) {
	action, err := b.plan(name, values...)
	if err != nil {
		return err.Error(), false
	}
	if action.Need == tools.Never {
		return "forbidden: " + action.Warning, false
	}
	outcome, err := action.Run(b.Context())
	if err != nil {
		return err.Error(), false
	}
	if len(outcome.Output) > tools.MaxOutput {
		b.Errorf("%s gave %d bytes", name, len(outcome.Output))
	}
	return outcome.Output, !outcome.Failed
}

func (b bench) does(want, name string, values ...any) string {
	b.Helper()
	output, ok := b.call(name, values...)
	if !ok || !strings.Contains(output, want) {
		b.Errorf("%s%.80q gave %.400q, ok %v; want success with %q", name, values, output, ok, want)
	}
	return output
}

func (b bench) refuses(want, name string, values ...any) {
	b.Helper()
	if output, ok := b.call(name, values...); ok || !strings.Contains(output, want) {
		b.Errorf("%s%.80q gave %.400q, ok %v; want failure with %q", name, values, output, ok, want)
	}
}

// longGo returns a Go file of five lines for each of its functions.
func longGo(functions int) string {
	var source strings.Builder
	source.WriteString("package long\n")
	for i := range functions {
		fmt.Fprintf(&source, "\n// stepNo%d adds.\nfunc stepNo%[1]d(n int) int {\n\treturn (n + %[1]d) * 2\n}\n", i)
	}
	return source.String()
}
