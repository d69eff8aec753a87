package tools_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"homecode/tools"
)

// gateRig is a gate whose user always gives one answer.
type gateRig struct {
	tools.Gate
	verdict tools.Verdict
	asked   []tools.Question
}

func newGate(t *testing.T, allowed ...string) *gateRig {
	rig := &gateRig{}
	rig.Gate = tools.Gate{Project: "/p", Stored: tools.GrantFile(filepath.Join(t.TempDir(), "state", "grants.json")),
		Ask: func(_ context.Context, question tools.Question) (tools.Verdict, error) {
			rig.asked = append(rig.asked, question)
			return rig.verdict, nil
		}}
	for _, text := range allowed {
		grant, err := tools.ParseGrant(text)
		if err != nil {
			t.Fatal(err)
		}
		rig.Allowed = append(rig.Allowed, grant)
	}
	return rig
}

func (g *gateRig) run(name string, action tools.Action) tools.Result {
	if action.Run == nil {
		action.Run = tools.Answer("ran").Run
	}
	return g.Run(context.Background(), tools.Tool{Name: name, Plan: func(context.Context, tools.Args) (tools.Action, error) { return action, nil }}, nil)
}

// command returns the action of a command line. A part that starts with "!" has no key.
func command(parts ...string) tools.Action {
	action := tools.Action{Target: strings.Join(parts, " && "), Anywhere: true}
	for _, part := range parts {
		words := strings.Fields(strings.TrimPrefix(part, "!"))
		key := strings.Join(words[:min(2, len(words))], " ")
		if part[0] == '!' {
			key = ""
		}
		action.Parts = append(action.Parts, tools.Part{Words: words, Key: key})
	}
	return action
}

func changing(paths ...string) tools.Action { return tools.Action{Target: paths[0], Paths: paths} }

func TestAGrantsPathIsReadAsAnyOther(t *testing.T) {
	gate := newGate(t, "edit_file:lib", "edit_file:~/notes")
	gate.Dir, gate.Home = "/p/src", "/h"
	for path, want := range map[string]tools.Status{"/p/src/lib/a": tools.OK, "/h/notes/a": tools.OK, "/p/lib/a": tools.Declined} {
		if got := gate.run("edit_file", changing(path)); got.Status != want {
			t.Errorf("%s is %s", path, got.Status)
		}
	}
}

func TestWhatAGrantCovers(t *testing.T) {
	for _, c := range []struct {
		grant, tool string
		action      tools.Action
		want        tools.Status
	}{
		{"bash:go test", "bash", command("go test ./..."), tools.OK},
		{"bash:go test", "bash", command("go testify"), tools.Declined},
		{"bash:go test", "bash", command("go test", "touch x"), tools.Declined},
		{"bash:go test", "bash", command("!go test"), tools.Declined},
		{"bash", "bash", command("!go test"), tools.OK},
		{"bash", "bash", tools.Action{Need: tools.FreshApproval}, tools.Declined},
		{"bash", "bash", tools.Action{Need: tools.Never}, tools.Forbidden},
		{"mv:src/", "mv", changing("/p/src/a", "/p/src/b"), tools.OK},
		{"mv:src", "mv", changing("/p/src/a", "/p/srcs/b"), tools.Declined},
		{"mv:.", "mv", changing("/p/a"), tools.OK},
		{"mv:/p/src", "mv", changing("/p/src/a"), tools.OK},
		{"read_file:../docs", "read_file", tools.Action{Target: "/docs/a"}, tools.OK},
		{"read_file:.", "read_file", tools.Action{Target: "/etc/hosts"}, tools.Declined},
		{"web_fetch:https://go.dev", "web_fetch", tools.Action{Target: "https://go.dev/doc"}, tools.OK},
		{"web_fetch:https://go.dev", "web_fetch", tools.Action{Target: "https://go.dev.example/"}, tools.Declined},
		{"web_fetch:https://go.dev", "web_fetch", tools.Action{Target: "https://a.example/?/../../go.dev"}, tools.Declined},
		{"notes", "notes.write", tools.Action{}, tools.OK},
		{"edit_file", "write_file", changing("/p/a"), tools.Declined},
	} {
		if got := newGate(t, c.grant).run(c.tool, c.action); got.Status != c.want {
			t.Errorf("under %s, %s %q is %s", c.grant, c.tool, c.action.Target, got.Status)
		}
	}
}

func TestLastingGrants(t *testing.T) {
	gate := newGate(t)
	gate.verdict.Choice = tools.AlwaysTool
	gate.run("bash", command("go test ./a", "git add a"))
	gate.run("bash", command("!make")) // "always" was not on offer
	gate.verdict.Choice = tools.AlwaysTarget
	gate.run("edit_file", changing("/p/a"))
	stored, err := gate.Stored.List()
	if got := fmt.Sprint(stored); err != nil || got != "[bash:go test bash:git add edit_file, exactly: /p/a]" {
		t.Fatalf("stored %s, %v", got, err)
	}
	gate.verdict = tools.Verdict{Reason: "not that"}
	if gate.run("bash", command("git add .")).Status != tools.OK || !strings.Contains(gate.run("edit_file", changing("/p/b")).Output, "not that") {
		t.Error("the grants are not applied as stored")
	}
	gate.Wary = func(context.Context) bool { return true }
	if got, question := gate.run("bash", command("git add .")), gate.asked[len(gate.asked)-1]; got.Status != tools.Declined || question.Always != "" || question.Exact {
		t.Errorf("a wary gate gave %v after %+v", got, question)
	}
}

func TestGrantFile(t *testing.T) {
	file := newGate(t).Stored
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			if err := file.Add(tools.Grant{Tool: fmt.Sprint(i)}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if stored, _ := file.List(); len(stored) != 8 {
		t.Errorf("stored %v", stored)
	}
	const newer = `{"version":2}`
	if err := os.WriteFile(string(file), []byte(newer), 0o600); err != nil {
		t.Fatal(err)
	}
	err := file.Add(tools.Grant{Tool: "x"})
	if left, _ := os.ReadFile(string(file)); err == nil || string(left) != newer {
		t.Errorf("a newer file became %s (%v)", left, err)
	}
}

func TestContinuations(t *testing.T) {
	leadingTo := func(need tools.Need) tools.Action {
		return tools.Action{Need: tools.Nothing, Run: func(context.Context) (tools.Outcome, error) {
			return tools.Outcome{Output: "first", Failed: true, Then: &tools.Action{Need: need, Run: tools.Answer("second").Run}}, nil
		}}
	}
	gate := newGate(t)
	gate.Bypass = true
	if got := gate.run("x", leadingTo(tools.Offer)); got.Output != "first" || got.Status != tools.Failed {
		t.Errorf("an offer without a yes gives %+v", got)
	}
	if got := gate.run("x", leadingTo(tools.FreshApproval)); got.Output != "second" || got.Status != tools.OK {
		t.Errorf("a bypassed question gives %+v", got)
	}
	gate.Bypass = false
	gate.Ask = func(context.Context, tools.Question) (tools.Verdict, error) {
		return tools.Verdict{Choice: tools.Yes}, errors.New("nobody")
	}
	if got := gate.run("x", leadingTo(tools.Approval)); got.Status != tools.Declined || !got.Unattended {
		t.Errorf("an unanswered question gives %+v", got)
	}
}

func TestBound(t *testing.T) {
	noise := strings.Repeat("ok é\n", 5000)
	for _, limit := range []int{300, 1000, tools.MaxOutput} {
		got := tools.Bound("start\n"+noise+"panic: boom\n"+noise+"end", limit)
		if len(got) > limit || !utf8.ValidString(got) || !strings.HasPrefix(got, "start") || !strings.HasSuffix(got, "end") || !strings.Contains(got, "boom") {
			t.Errorf("within %d bytes: %d of\n%s", limit, len(got), got)
		}
		if got := tools.Bound(strings.Repeat("世", 50000), limit); len(got) > limit || !utf8.ValidString(got) {
			t.Errorf("one line within %d bytes takes %d", limit, len(got))
		}
	}
}

func TestReadNeed(t *testing.T) {
	home := tools.Real(t.TempDir())
	project, state := home+"/project", home+"/state"
	if err := errors.Join(os.Mkdir(project, 0o700), os.Mkdir(state, 0o700), os.Symlink(state, project+"/link")); err != nil {
		t.Fatal(err)
	}
	workspace := tools.Workspace{Project: project, Dir: project, Writable: state + "/own", Home: home, Secret: []string{state}}
	for path, want := range map[string]tools.Need{
		"a/b": tools.Nothing, "../other": tools.Approval, "~/STATE/x": tools.Never,
		"link/x": tools.Never, "missing/../link/x": tools.Never, "~/state/own/notes": tools.Nothing,
	} {
		if got := workspace.ReadNeed(workspace.Abs(path)); got != want {
			t.Errorf("reading %s needs %v, want %v", path, got, want)
		}
	}
}
